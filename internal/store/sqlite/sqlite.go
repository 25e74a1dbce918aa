// Package sqlite is the store on SQLite, by any database/sql driver, for one process.
//
// It links no driver. Times are Unix nanoseconds by the process's clock, so
// that it also works inside testing/synctest.
package sqlite

import (
	"context"
	"database/sql"
	"reflect"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
	"github.com/nijn/nijn/internal/wait"
)

type database struct {
	db    *sql.DB
	begin session.Begin
	// writer is held for each of the store's own writes, so that those take their turns in order.
	writer *semaphore.Weighted
	// ticking is held from the look at a job until its tick is written.
	ticking *semaphore.Weighted
	pool    pool

	mu      sync.Mutex
	claimed map[lane]bool
}

// Is reports whether db's driver is one for SQLite, by the name of its package.
func Is(db *sql.DB) bool {
	t := reflect.TypeOf(db.Driver())
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return strings.Contains(t.PkgPath(), "sqlite")
}

// On returns the store in db. Claims exclude each other only within one store.
func On(db *sql.DB) store.Store {
	return &database{
		db: db, begin: session.On(db), pool: pool{db: db}, claimed: map[lane]bool{},
		writer: semaphore.NewWeighted(1), ticking: semaphore.NewWeighted(1),
	}
}

func (d *database) Pool() store.Pool {
	stat := d.db.Stats()
	return store.Pool{Size: stat.MaxOpenConnections, InUse: stat.InUse, OneWriter: true}
}

// write runs work in a transaction of the store's own. It waits for as long as others write.
func (d *database) write(ctx context.Context, work func(session.Tx) error) error {
	if err := d.writer.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.writer.Release(1)
	for {
		err := d.pool.alone(ctx, func(begin session.Begin) error { return begin.Transact(ctx, work) })
		if !isLocked(err) || !wait.For(ctx, lockedPause) {
			return err
		}
	}
}

// exec is write for one statement.
func (d *database) exec(ctx context.Context, query string, args ...any) (affected int64, err error) {
	err = d.write(ctx, func(tx session.Tx) error {
		affected, err = tx.Exec(ctx, query, args...)
		return err
	})
	return affected, err
}

// read runs a query that gives one row.
func (d *database) read(ctx context.Context, query string, args []any, dest ...any) error {
	return d.db.QueryRowContext(ctx, query, args...).Scan(dest...)
}

// lockedText is SQLite's for SQLITE_BUSY, which every driver passes on.
const lockedText = "database is locked"

func isLocked(err error) bool { return err != nil && strings.Contains(err.Error(), lockedText) }

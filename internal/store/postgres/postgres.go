// Package postgres is the store on PostgreSQL, by pgx or database/sql.
//
// It keeps no state in a session and sends no notifications, so it works behind
// PgBouncer in transaction mode.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// opTimeout ends an operation on a database that has gone silent.
const opTimeout = 30 * time.Second

// readCommitted lets a statement after a lock see what the lock's last holder did, whatever the database's default.
const readCommitted = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"

// byIndex holds the planner to the indexes. Its statistics are mostly of an
// empty table, and with those it would read a whole backlog at every look.
const byIndex = readCommitted + `; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
	SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan`

// lapsing is byIndex for a transaction that other instances wait for. The server ends it if its process freezes.
var lapsing = fmt.Sprintf(`%s; SET LOCAL idle_in_transaction_session_timeout = %d`, byIndex, store.ClaimLasts.Milliseconds())

type database struct {
	begin session.Begin
	pool  func() store.Pool
}

// OnPool returns the store behind a pgx pool.
func OnPool(pool *pgxpool.Pool) store.Store {
	return &database{beginOn(pool), func() store.Pool {
		stat := pool.Stat()
		return store.Pool{Size: int(stat.MaxConns()), InUse: int(stat.AcquiredConns())}
	}}
}

// OnSQL returns the store behind any database/sql driver for PostgreSQL.
func OnSQL(db *sql.DB) store.Store {
	begin := func(ctx context.Context) (session.Tx, error) {
		tx, err := session.On(db)(ctx)
		if errors.As(err, new(*url.Error)) { // which quotes the password
			err = errors.New("the database's URL cannot be read; check it, and percent-encode any odd character in the password")
		}
		return tx, err
	}
	return &database{begin, func() store.Pool {
		stat := db.Stats()
		return store.Pool{Size: stat.MaxOpenConnections, InUse: stat.InUse}
	}}
}

func (d *database) Pool() store.Pool { return d.pool() }

// operate runs work in a short transaction that keeps to the indexes.
func (d *database) operate(ctx context.Context, work func(context.Context, session.Tx) error) error {
	return d.operateAfter(ctx, byIndex, work)
}

// operateAfter is operate with other opening statements.
func (d *database) operateAfter(ctx context.Context, opening string, work func(context.Context, session.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	return d.begin.Transact(ctx, func(tx session.Tx) error {
		if _, err := tx.Exec(ctx, opening); err != nil {
			return err
		}
		return work(ctx, tx)
	})
}

// exec is operate for one statement.
func (d *database) exec(ctx context.Context, query string, args ...any) (affected int64, err error) {
	err = d.operate(ctx, func(ctx context.Context, tx session.Tx) error {
		affected, err = tx.Exec(ctx, query, args...)
		return err
	})
	return affected, err
}

// read is operate for a query that gives one row.
func (d *database) read(ctx context.Context, query string, args []any, dest ...any) error {
	return d.operate(ctx, func(ctx context.Context, tx session.Tx) error { return tx.Query(ctx, query, args, dest, nil) })
}

// endSessions ends this role's sessions that have an advisory lock l for which
// the condition holds, and that have waited for their client for as long as a claim lasts.
// One that is being sent rows may only have a slow network, and gets twice as long.
func (d *database) endSessions(ctx context.Context, condition string, args ...any) (ended bool, err error) {
	query := fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM (
		SELECT DISTINCT pid FROM pg_locks l JOIN pg_stat_activity a USING (pid)
		WHERE l.locktype = 'advisory' AND l.granted AND %s
		AND a.datname = current_database() AND a.usename = current_user AND a.wait_event_type = 'Client'
		AND a.state_change < now() - %d * CASE a.state WHEN 'active' THEN 2 ELSE 1 END * interval '1 millisecond') silent`,
		condition, store.ClaimLasts.Milliseconds())
	err = d.begin.Transact(ctx, func(tx session.Tx) error { return tx.Query(ctx, query, args, []any{&ended}, nil) })
	return ended, err
}

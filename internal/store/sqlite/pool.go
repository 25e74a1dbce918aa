package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/store/session"
	"github.com/nijn/nijn/internal/wait"
)

// With a driver's default settings, a write fails at once while another
// connection writes, and always if another has written since its transaction
// first read. The relay must not do that to the user's transactions. So the pool
// gets a fixed set of connections, each of which waits for the writer, and the
// store takes all of them for its own writes.

const (
	// poolSize is above the default concurrency of a queue.
	poolSize = 48
	// busyTimeout is how long a write waits for another's transaction.
	busyTimeout = 3 * time.Second
	lockedPause = 10 * time.Millisecond
	// The store keeps the user from the pool for gatherFor at a time, with pauses. After so many tries
	// it writes all the same, and for giveUpFor does not try again: someone keeps a connection.
	gatherFor, gatherPause, gatherTries = 25 * time.Millisecond, 75 * time.Millisecond, 10
	giveUpFor                           = 10 * time.Second
	// A connection that waits for the writer looks every 100 ms. Handlers give way for longer than that, at most this often.
	giveWayFor, giveWayEvery = 120 * time.Millisecond, 250 * time.Millisecond
)

type pool struct {
	db    *sql.DB
	fixed atomic.Bool
	// The store's writer guards these.
	gaveUp, gaveWay time.Time
}

// fix sets the pool's size, unless the user has, and turns on the journal mode in which readers do not wait for the writer.
func (p *pool) fix(ctx context.Context) error {
	if IsPrivate(p.db) || p.fixed.Load() {
		return nil
	}
	var file string
	if err := p.db.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&file); err != nil {
		return err
	}
	size := cmp.Or(p.db.Stats().MaxOpenConnections, poolSize)
	if file == "" {
		size = 1 // in memory, each connection would have a database of its own
	}
	p.db.SetMaxOpenConns(size)
	p.db.SetMaxIdleConns(size)
	p.db.SetConnMaxIdleTime(0)
	p.db.SetConnMaxLifetime(0)
	conns, _ := p.gather(ctx) // those that are in use get their timeout at a later write
	release(conns)
	_, err := p.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
	p.fixed.Store(err == nil)
	return err
}

// alone calls write at a time when no other connection of the pool is in use, if one comes soon.
func (p *pool) alone(ctx context.Context, write func(session.Begin) error) error {
	if IsPrivate(p.db) || time.Since(p.gaveUp) < giveUpFor {
		return write(session.On(p.db))
	}
	for range gatherTries {
		conns, err := p.gather(ctx)
		if err == nil && len(conns) > 0 {
			defer release(conns)
			return write(session.On(conns[0]))
		}
		if release(conns); !wait.For(ctx, gatherPause) {
			return ctx.Err()
		}
	}
	p.gaveUp = time.Now()
	return write(session.On(p.db))
}

// giveWay lets the user's writes in between two handlers, of which the second would otherwise always be quicker.
func (p *pool) giveWay(ctx context.Context) {
	if IsPrivate(p.db) || time.Since(p.gaveWay) < giveWayEvery {
		return
	}
	for end := time.Now().Add(giveWayFor); p.db.Stats().InUse > 0 && time.Now().Before(end) && wait.For(ctx, time.Millisecond); {
	}
	p.gaveWay = time.Now()
}

// gather returns the connections that it could get, and an error unless that is all of them.
func (p *pool) gather(ctx context.Context) (conns []*sql.Conn, err error) {
	for size := p.db.Stats().MaxOpenConnections; len(conns) < size; {
		brief, cancel := context.WithTimeout(ctx, gatherFor)
		conn, err := p.db.Conn(brief)
		if cancel(); err != nil {
			return conns, err
		}
		conns = append(conns, conn)
		if err := p.makePatient(ctx, conn); err != nil {
			return conns, err
		}
	}
	return conns, nil
}

// makePatient gives a connection a busy timeout, unless it has one. The pool may have replaced it since the last time.
func (p *pool) makePatient(ctx context.Context, conn *sql.Conn) error {
	var millis int64
	err := conn.QueryRowContext(context.WithoutCancel(ctx), `PRAGMA busy_timeout`).Scan(&millis)
	if err == nil && millis == 0 {
		_, err = conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA busy_timeout = %d`, busyTimeout.Milliseconds()))
	}
	return err
}

func release(conns []*sql.Conn) {
	for _, conn := range conns {
		_ = conn.Close() // it only goes back to the pool
	}
}

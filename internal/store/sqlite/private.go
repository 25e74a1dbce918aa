package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/delivery"
)

// OpenPrivate opens a database in dir, for a test. The driver is that of modernc.org/sqlite.
//
// Its writers take turns in Go. Inside SQLite they would wait in real time,
// which in a testing/synctest bubble stops the clock for the one they wait for.
func OpenPrivate(d driver.Driver, dir string) *sql.DB {
	name := url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, "nijn.db")), OmitHost: true, RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "journal_mode(WAL)", "synchronous(OFF)"},
	}.Encode()}
	db := sql.OpenDB(&private{driver: d, name: name.String(), turn: make(chan struct{}, 1)})
	db.SetMaxIdleConns(poolSize)
	return db
}

// IsPrivate reports whether db came from [OpenPrivate].
func IsPrivate(db *sql.DB) bool {
	_, is := db.Driver().(*private)
	return is
}

// private is a connector, and stands for its own driver.
type private struct {
	driver driver.Driver
	name   string
	turn   chan struct{} // holds a token while someone writes
	// handler is the delivery whose inbox transaction has the turn, if one has.
	handler atomic.Pointer[delivery.Context]
}

func (p *private) Driver() driver.Driver                        { return p }
func (p *private) Connect(context.Context) (driver.Conn, error) { return p.Open(p.name) }

func (p *private) Open(name string) (driver.Conn, error) {
	inner, err := p.driver.Open(name)
	if err != nil {
		return nil, err
	}
	return &privateConn{fullConn: inner.(fullConn), private: p}, nil
}

var errLocked = errors.New(lockedText + " by another transaction")

func (p *private) takeTurn(ctx context.Context) error {
	d := delivery.From(ctx)
	if d != nil && d == p.handler.Load() {
		return errLocked
	}
	select {
	case p.turn <- struct{}{}:
	case <-time.After(busyTimeout):
		return errLocked
	case <-ctx.Done():
		return ctx.Err()
	}
	if ctx.Value(handlerKey{}) != nil {
		p.handler.Store(d)
	}
	return nil
}

func (p *private) endTurn() {
	p.handler.Store(nil)
	<-p.turn
}

type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type privateConn struct {
	fullConn
	private *private
	tx      driver.Tx // that has the turn
}

func (c *privateConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.tx == nil {
		if err := c.private.takeTurn(ctx); err != nil {
			return nil, err
		}
		defer c.private.endTurn()
	}
	return c.fullConn.ExecContext(ctx, query, args)
}

// QueryContext takes a turn for a statement that writes and returns rows, until those are closed.
func (c *privateConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.tx != nil || !returning.MatchString(query) {
		return c.fullConn.QueryContext(ctx, query, args)
	}
	if err := c.private.takeTurn(ctx); err != nil {
		return nil, err
	}
	rows, err := c.fullConn.QueryContext(ctx, query, args)
	if err != nil {
		c.private.endTurn()
		return nil, err
	}
	return writtenRows{rows, c.private}, nil
}

var returning = regexp.MustCompile(`(?is)\b(insert|update|delete|replace)\b.*\breturning\b`)

type writtenRows struct {
	driver.Rows
	private *private
}

func (r writtenRows) Close() error {
	defer r.private.endTurn()
	return r.Rows.Close()
}

func (c *privateConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if opts.ReadOnly {
		return c.fullConn.BeginTx(ctx, opts)
	}
	if err := c.private.takeTurn(ctx); err != nil {
		return nil, err
	}
	tx, err := c.fullConn.BeginTx(ctx, opts)
	if err != nil {
		c.private.endTurn()
		return nil, err
	}
	c.tx = tx
	return c, nil
}

func (c *privateConn) Commit() error   { return c.end(c.tx.Commit()) }
func (c *privateConn) Rollback() error { return c.end(c.tx.Rollback()) }

func (c *privateConn) end(err error) error {
	c.tx = nil
	c.private.endTurn()
	return err
}

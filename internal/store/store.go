// Package store is what the outbox, the schedule and the inbox need of a database, as operations.
//
// Each database has a package below this one, which holds all of its SQL and
// passes the suite in storetest. A store keeps rows and decides nothing: the
// rules of the relay, the scheduler and the inbox are in package outbox.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Version is that of the tables, in every store.
const Version = 3

// Store is the tables in one database. Its methods are safe for concurrent use.
type Store interface {
	// Migrate creates the tables or brings them up to date. Several processes may call it at once.
	Migrate(ctx context.Context) error
	// Prepare readies the store for a host. It fails unless the tables are at [Version].
	Prepare(ctx context.Context) error
	// Pool says how many connections there are to share, as of now.
	Pool() Pool

	// Begin opens a handler's transaction. The context bounds only the opening.
	Begin(ctx context.Context) (Tx, error)
	// In returns the outbox as a part of the user's own transaction.
	In(tx *sql.Tx) Writer
	// Write runs work in a short transaction of the store's own, and commits if that succeeds.
	// Like a claim, it lapses if it is left idle, so that a frozen process keeps no scheduled row from leaving.
	Write(ctx context.Context, work func(context.Context, Writer) error) error
	// Evict rolls back the transaction that is recording id, if that has been idle for as long as a claim lasts.
	Evict(ctx context.Context, id ID) (evicted bool, err error)
	// Forget removes some of the ids that are older than age, of the handlers whose
	// names begin with start. It reports whether there may be more.
	Forget(ctx context.Context, start string, age time.Duration) (more bool, err error)

	// Claim takes the lanes with the oldest due rows that no other claim has. It returns nil if there are none.
	Claim(ctx context.Context, prefix string, limits Limits) (Claim, error)
	// Reclaim ends the claims that have lapsed, where that does not happen by itself.
	Reclaim(ctx context.Context, prefix string) error
	// Hasten makes every failed row due.
	Hasten(ctx context.Context, prefix string) error
	// Delay is the age of the oldest row that has neither failed nor been held, and zero only if there is none.
	// It is cheap with any backlog.
	Delay(ctx context.Context, prefix string) (time.Duration, error)
	// Backlog counts the rows.
	Backlog(ctx context.Context, prefix string) (Backlog, error)

	Schedule
	Jobs
}

// Pool is the state of a connection pool.
type Pool struct {
	Size  int // 0 if it has no limit
	InUse int
	// OneWriter says that the database takes one writing transaction at a time.
	OneWriter bool
}

// IsFull reports whether the next user of the pool has to wait.
func (p Pool) IsFull() bool { return p.Size > 0 && p.InUse >= p.Size }

// Writer changes the outbox and the schedule within a transaction, for one goroutine at a time.
type Writer interface {
	// Append reads each row's Key, Properties and Body.
	Append(ctx context.Context, prefix string, rows []Row) error
	// Schedule adds rows to the schedule. One with a name replaces the row that has
	// that name, so no two in one call have the same.
	Schedule(ctx context.Context, prefix string, rows []Scheduled) error
	// Cancel removes the scheduled rows with these names, and returns the names that it has found, in no order.
	// Like Schedule, it waits for another transaction that has changed or is moving such a row.
	Cancel(ctx context.Context, prefix string, names []string) (cancelled []string, err error)
}

// Tx is a handler's transaction.
type Tx interface {
	Writer
	// Record adds id to the inbox if it is new. It does not wait for another transaction that is adding it.
	Record(ctx context.Context, id ID) (Status, Receipt, error)
	// Keep stores a receipt with an id that this transaction has recorded.
	Keep(ctx context.Context, id ID, r Receipt) error
	// SQL is the transaction for the handler, or nil if the store does not use database/sql.
	SQL() *sql.Tx
	// Explain adds to a handler's error what the store knows of its cause.
	Explain(err error) error

	// Commit and Rollback fail with [ErrLost] if the connection is gone. After either, Rollback does nothing.
	Commit(ctx context.Context) error
	Rollback() error
}

// ErrLost says that a transaction's connection is gone. A commit may have been carried out or not.
var ErrLost = errors.New("the connection to the database was lost")

// ID is a message, as one handler knows it.
type ID struct{ Handler, Message string }

// Status is what the inbox knew of an id.
type Status int

// The statuses.
const (
	New   Status = iota // and is now recorded
	Known               // and has a receipt
	Busy                // in another transaction
)

// Receipt is what a duplicate has to know of the first run.
type Receipt struct {
	Stopped bool   // the handler stopped its chain
	Result  []byte // a command's, encoded; nil if none was kept
}

// CheckVersion says what to do about tables that are at another version.
func CheckVersion(have int, fix string) error {
	switch {
	case have > Version:
		return fmt.Errorf("the tables are at version %d, and this nijn knows only %d; upgrade nijn", have, Version)
	case have < Version:
		return fmt.Errorf("the tables are at version %d, and need to be at %d; %s", have, Version, fix)
	}
	return nil
}

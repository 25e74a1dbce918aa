// Package session runs the stores' statements, whatever the driver. It holds no SQL.
package session

import (
	"context"
	"time"
)

// RollbackTimeout bounds the wait for a database that has gone silent.
const RollbackTimeout = 2 * time.Second

// Tx is a transaction. Arguments are strings, integers, booleans and bytes, which every driver takes.
type Tx interface {
	Exec(ctx context.Context, query string, args ...any) (affected int64, err error)
	// Query scans each row into dest, and then calls each, if that is not nil.
	Query(ctx context.Context, query string, args, dest []any, each func()) error
	Commit(ctx context.Context) error
	// Rollback does nothing once the transaction has ended.
	Rollback() error
}

// Begin opens a transaction. The context bounds only the opening.
type Begin func(ctx context.Context) (Tx, error)

// Transact commits if work succeeds, and otherwise rolls back.
func (begin Begin) Transact(ctx context.Context, work func(Tx) error) error {
	tx, err := begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // the error of work says more
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// Rows is a driver's result.
type Rows interface {
	Next() bool
	Scan(dest ...any) error
	Err() error
}

// Scan is the loop of [Tx.Query].
func Scan(r Rows, dest []any, each func()) error {
	for r.Next() {
		if err := r.Scan(dest...); err != nil {
			return err
		}
		if each != nil {
			each()
		}
	}
	return r.Err()
}

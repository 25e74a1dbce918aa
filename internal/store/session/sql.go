package session

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// SQL is a [Tx] of database/sql. One that only wraps the user's transaction is not for committing or rolling back.
type SQL struct {
	Tx *sql.Tx
	// abort ends the context that database/sql ties to the whole transaction.
	abort context.CancelFunc
}

// Beginner is a *sql.DB or a *sql.Conn.
type Beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// On returns what opens transactions on db.
func On(db Beginner) Begin {
	return func(ctx context.Context) (Tx, error) {
		life, abort := context.WithCancel(context.WithoutCancel(ctx))
		detach := context.AfterFunc(ctx, abort)
		tx, err := db.BeginTx(life, nil)
		if !detach() {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			abort()
			return nil, err
		}
		return SQL{tx, abort}, nil
	}
}

// Exec implements [Tx].
func (t SQL) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := t.Tx.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Query implements [Tx].
func (t SQL) Query(ctx context.Context, query string, args, dest []any, each func()) error {
	r, err := t.Tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return Scan(r, dest, each)
}

// Commit implements [Tx].
func (t SQL) Commit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer t.abort()
	defer context.AfterFunc(ctx, t.abort)()
	return t.Tx.Commit()
}

// Rollback implements [Tx].
func (t SQL) Rollback() error {
	defer t.abort()
	defer time.AfterFunc(RollbackTimeout, t.abort).Stop()
	if err := t.Tx.Rollback(); !errors.Is(err, sql.ErrTxDone) {
		return err
	}
	return nil
}

package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// In is [store.Store.In] for a transaction of pgx.
func In(tx pgx.Tx) store.Writer { return writer{pgxTx{tx}} }

// Pgx returns a handler's transaction, or nil if it is not one of pgx.
func Pgx(tx store.Tx) pgx.Tx {
	own, _ := tx.(handlerTx)
	native, _ := own.tx.(pgxTx)
	return native.tx
}

func beginOn(pool *pgxpool.Pool) session.Begin {
	return func(ctx context.Context) (session.Tx, error) {
		tx, err := pool.Begin(ctx)
		return pgxTx{tx}, err
	}
}

type pgxTx struct{ tx pgx.Tx }

func (t pgxTx) Exec(ctx context.Context, query string, args ...any) (int64, error) {
	tag, err := t.tx.Exec(ctx, query, args...)
	return tag.RowsAffected(), err
}

func (t pgxTx) Query(ctx context.Context, query string, args, dest []any, each func()) error {
	r, err := t.tx.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer r.Close()
	return session.Scan(r, dest, each)
}

func (t pgxTx) Commit(ctx context.Context) error { return t.tx.Commit(ctx) }

func (t pgxTx) Rollback() error {
	ctx, cancel := context.WithTimeout(context.Background(), session.RollbackTimeout)
	defer cancel()
	if err := t.tx.Rollback(ctx); !errors.Is(err, pgx.ErrTxClosed) {
		return err
	}
	return nil
}

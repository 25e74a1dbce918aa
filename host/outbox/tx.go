package outbox

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/postgres"
)

type txKey struct{}

// Tx returns the transaction of a handler that is tagged inbox:"true", when the
// module has a pgx pool. The host commits it if the handler returns no error; the
// handler neither commits nor rolls back.
//
// Otherwise it is nil, and a handler that uses it fails with an error that says why.
func Tx(ctx context.Context) pgx.Tx {
	tx, _ := ctx.Value(txKey{}).(store.Tx)
	native := postgres.Pgx(tx)
	if native == nil {
		explainNil(ctx, tx, "outbox.Tx", "a *sql.DB; use outbox.SQLTx")
	}
	return native
}

// SQLTx is [Tx] for when the module has a *sql.DB.
func SQLTx(ctx context.Context) *sql.Tx {
	tx, _ := ctx.Value(txKey{}).(store.Tx)
	if tx == nil || tx.SQL() == nil {
		explainNil(ctx, tx, "outbox.SQLTx", "a *pgxpool.Pool, which it prefers to a *sql.DB; use outbox.Tx, or provide only the *sql.DB")
		return nil
	}
	return tx.SQL()
}

func explainNil(ctx context.Context, tx store.Tx, function, moduleHas string) {
	switch d := delivery.From(ctx); {
	case d == nil:
	case tx == nil:
		d.NoteNil(function + ` has no transaction, as the handler is not tagged inbox:"true"; add that tag`)
	default:
		d.NoteNil(function + " has no transaction, as the module has " + moduleHas)
	}
}

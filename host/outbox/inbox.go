package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/listener"
)

// Tx returns the transaction of a handler that is tagged inbox:"true", when the
// module has a pgx pool, and otherwise nil. The host commits it if the handler
// returns no error; the handler neither commits nor rolls back.
func Tx(ctx context.Context) pgx.Tx { return current[pgxTx](ctx).tx }

// SQLTx is [Tx] for when the module has a *sql.DB.
func SQLTx(ctx context.Context) *sql.Tx { return current[sqlTx](ctx).tx }

type txKey struct{}

func current[T transaction](ctx context.Context) T {
	tx, _ := ctx.Value(txKey{}).(T)
	return tx
}

var errRanBefore = errors.New("this command has run already, and its result is not kept")

// once runs a handler unless its message is recorded. A copy that arrives
// meanwhile waits at the insert, until the first has committed or rolled back.
func (s *store) once(ctx context.Context, call listener.Call, next func(context.Context) (bool, error)) (stopped bool, err error) {
	d := delivery.From(ctx)
	handler := fmt.Sprintf("%s/%s/%s", s.settings.Prefix, d.Queue, call.Handler)
	id := []byte(d.Message.ID)
	var handlerErr error
	err = transact(ctx, s.db, func(tx transaction) error {
		if len(id) > 0 {
			added, err := tx.exec(ctx, `INSERT INTO nijn_inbox (handler, message_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, handler, id)
			switch {
			case err != nil:
				return err
			case added == 0 && d.Message.IsCall():
				handlerErr = errRanBefore
				return nil
			case added == 0:
				// The steps that the first copy's handler stopped must not run for this one.
				return tx.query(ctx, `SELECT stopped FROM nijn_inbox WHERE handler = $1 AND message_id = $2`, []any{handler, id}, []any{&stopped}, nil)
			}
		}
		stopped, handlerErr = next(delivery.WithSink(context.WithValue(ctx, txKey{}, tx), s.sink(tx)))
		if handlerErr != nil || !stopped {
			return handlerErr
		}
		_, err := tx.exec(ctx, `UPDATE nijn_inbox SET stopped = true WHERE handler = $1 AND message_id = $2`, handler, id)
		return err
	})
	if handlerErr != nil || err == nil {
		return stopped, handlerErr
	}
	return false, fmt.Errorf("inbox: %w", err)
}

// prune forgets old ids, a few at a time so that no transaction is long.
func (s *store) prune(ctx context.Context) error {
	const step = 5000
	for removed := int64(step); removed == step; {
		err := transact(ctx, s.db, func(tx transaction) (err error) {
			removed, err = tx.exec(ctx, `DELETE FROM nijn_inbox WHERE ctid = ANY (ARRAY (
				SELECT ctid FROM nijn_inbox WHERE handled_at < now() - $1::bigint * interval '1 millisecond' LIMIT $2 FOR UPDATE SKIP LOCKED))`,
				s.keepIDs.Milliseconds(), int64(step))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

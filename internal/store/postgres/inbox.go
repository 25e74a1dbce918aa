package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

type handlerTx struct{ appender }

func (d *database) Begin(ctx context.Context) (store.Tx, error) {
	tx, err := d.begin(ctx)
	return handlerTx{appender{tx}}, err
}

// record takes a lock on the id first, since the insert alone would wait for whoever else is adding it.
// The keepalives make the server roll back within seconds if the handler's machine vanishes.
const record = `WITH attempt AS (
	SELECT pg_try_advisory_xact_lock(hashtextextended($1::text || encode($2::bytea, 'hex'), 'nijn_inbox'::regclass::oid::bigint)) AS locked,
		set_config('tcp_keepalives_idle', '5', true), set_config('tcp_keepalives_interval', '2', true), set_config('tcp_keepalives_count', '5', true)
), added AS (
	INSERT INTO nijn_inbox (handler, message_id) SELECT $1::text, $2::bytea FROM attempt WHERE locked ON CONFLICT DO NOTHING RETURNING 1
) SELECT locked, EXISTS (SELECT FROM added) FROM attempt`

const whereID = ` WHERE handler = $1 AND message_id = $2`

func (t handlerTx) Record(ctx context.Context, id store.ID) (status store.Status, r store.Receipt, err error) {
	var locked, added bool
	args := []any{id.Handler, []byte(id.Message)}
	if err = t.tx.Query(ctx, record, args, []any{&locked, &added}, nil); err != nil || added {
		return store.New, r, err
	}
	status = store.Busy // also if it has been forgotten just now
	if locked {
		err = t.tx.Query(ctx, `SELECT stopped, result FROM nijn_inbox`+whereID, args, []any{&r.Stopped, &r.Result}, func() { status = store.Known })
	}
	return status, r, err
}

func (t handlerTx) Keep(ctx context.Context, id store.ID, r store.Receipt) error {
	_, err := t.tx.Exec(ctx, `UPDATE nijn_inbox SET stopped = $3, result = $4`+whereID, id.Handler, []byte(id.Message), r.Stopped, r.Result)
	return err
}

func (t handlerTx) SQL() *sql.Tx {
	native, _ := t.tx.(session.SQL)
	return native.Tx
}

func (t handlerTx) Explain(err error) error { return err }

func (t handlerTx) Commit(ctx context.Context) error {
	err := t.tx.Commit(ctx)
	state := sqlState(err)
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, pgx.ErrTxCommitRollback), errors.Is(err, pgx.ErrTxClosed), errors.Is(err, sql.ErrTxDone): // by the handler's doing
	case state == "" || strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P"): // no answer, a broken connection, a shutdown
		return fmt.Errorf("%w: %w", store.ErrLost, err)
	}
	return err
}

func (t handlerTx) Rollback() error {
	if err := t.tx.Rollback(); err != nil {
		return fmt.Errorf("%w: %w", store.ErrLost, err)
	}
	return nil
}

func (d *database) Forget(ctx context.Context, age time.Duration) (more bool, err error) {
	const step = 5000
	removed, err := d.exec(ctx, `DELETE FROM nijn_inbox WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM nijn_inbox WHERE handled_at < now() - $1::bigint * interval '1 millisecond' LIMIT $2 FOR UPDATE SKIP LOCKED))`,
		age.Milliseconds(), int64(step))
	return removed == step, err
}

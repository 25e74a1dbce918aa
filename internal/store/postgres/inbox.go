package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

type handlerTx struct{ writer }

func (d *database) Begin(ctx context.Context) (store.Tx, error) {
	tx, err := d.begin(ctx)
	return handlerTx{writer{tx}}, err
}

// idLock is the key of the lock on a handler's message.
const idLock = `hashtextextended($1::text || encode($2::bytea, 'hex'), 'nijn_inbox'::regclass::oid::bigint)`

// record takes that lock first, since the insert alone would wait for whoever else is adding the id.
const record = `INSERT INTO nijn_inbox (handler, message_id) SELECT $1::text, $2::bytea
	WHERE pg_try_advisory_xact_lock(` + idLock + `) ON CONFLICT DO NOTHING`

const whereID = ` WHERE handler = $1 AND message_id = $2`

func (t handlerTx) Record(ctx context.Context, id store.ID) (status store.Status, r store.Receipt, err error) {
	args := []any{id.Handler, []byte(id.Message)}
	if added, err := t.tx.Exec(ctx, record, args...); err != nil || added > 0 {
		return store.New, r, err
	}
	status = store.Busy // also if it has been forgotten just now
	err = t.tx.Query(ctx, `SELECT stopped, result FROM nijn_inbox`+whereID, args, []any{&r.Stopped, &r.Result}, func() { status = store.Known })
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
	if ctx.Err() != nil {
		return err
	}
	return markLost(err)
}

func (t handlerTx) Rollback() error {
	// Any other failure is the handler's doing, such as rows that it has left open. The driver then closes the connection.
	if err := markLost(t.tx.Rollback()); errors.Is(err, store.ErrLost) {
		return err
	}
	return nil
}

// markLost adds [store.ErrLost] to the errors of a broken connection, a silent one, and a server that is shutting down.
func markLost(err error) error {
	signs := []error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, pgconn.ErrConnClosed, context.Canceled}
	state := sqlState(err)
	if strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P") || errors.As(err, new(net.Error)) ||
		slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) }) {
		return fmt.Errorf("%w: %w", store.ErrLost, err)
	}
	return err
}

func (d *database) Forget(ctx context.Context, start string, age time.Duration) (more bool, err error) {
	const step = 5000
	removed, err := d.exec(ctx, `DELETE FROM nijn_inbox WHERE ctid = ANY (ARRAY (
		SELECT ctid FROM nijn_inbox WHERE handled_at < now() - $1::bigint * interval '1 millisecond' AND starts_with(handler, $3)
		LIMIT $2 FOR UPDATE SKIP LOCKED))`,
		age.Milliseconds(), int64(step), start)
	return removed == step, err
}

func (d *database) Evict(ctx context.Context, id store.ID) (evicted bool, err error) {
	return d.endSessions(ctx, `l.objsubid = 1 AND (l.classid::bigint << 32 | l.objid::bigint) = `+idLock, id.Handler, []byte(id.Message))
}

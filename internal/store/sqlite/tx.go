package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

type writer struct{ tx session.Tx }

func (d *database) In(tx *sql.Tx) store.Writer { return writer{session.SQL{Tx: tx}} }

func (d *database) Write(ctx context.Context, work func(context.Context, store.Writer) error) error {
	return d.write(ctx, func(tx session.Tx) error { return work(ctx, writer{tx}) })
}

func (w writer) Append(ctx context.Context, prefix string, rows []store.Row) error {
	now := time.Now().UnixNano()
	for i := range rows {
		r := &rows[i]
		_, err := w.tx.Exec(ctx, `INSERT INTO nijn_outbox (prefix, lane, key, properties, body, created_at) VALUES (?, ?, ?, ?, coalesce(?, x''), ?)`,
			prefix, r.Lane(), r.Key, r.Properties, r.Body, now)
		if err != nil {
			return err
		}
	}
	return nil
}

type handlerTx struct {
	writer
	release func() // of the store's writer
}

// handlerKey marks the context that opens a handler's transaction.
type handlerKey struct{}

func (d *database) Begin(ctx context.Context) (store.Tx, error) {
	if err := d.writer.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	d.pool.giveWay(ctx)
	tx, err := d.begin(context.WithValue(ctx, handlerKey{}, true))
	if err != nil {
		d.writer.Release(1)
		return nil, err
	}
	t := handlerTx{writer{tx}, sync.OnceFunc(func() { d.writer.Release(1) })}
	// This changes nothing, but makes the transaction the writer before it has read anything.
	if _, err := tx.Exec(ctx, `DELETE FROM nijn_schema WHERE 0`); err != nil {
		_ = t.Rollback() // err says more
		return nil, err
	}
	return t, nil
}

const whereID = ` WHERE handler = ? AND message_id = ?`

func (t handlerTx) Record(ctx context.Context, id store.ID) (store.Status, store.Receipt, error) {
	var r store.Receipt
	added, err := t.tx.Exec(ctx, `INSERT OR IGNORE INTO nijn_inbox (handler, message_id, handled_at) VALUES (?, ?, ?)`,
		id.Handler, []byte(id.Message), time.Now().UnixNano())
	if err != nil || added > 0 {
		return store.New, r, err
	}
	err = t.tx.Query(ctx, `SELECT stopped, result FROM nijn_inbox`+whereID, []any{id.Handler, []byte(id.Message)}, []any{&r.Stopped, &r.Result}, nil)
	return store.Known, r, err
}

func (t handlerTx) Keep(ctx context.Context, id store.ID, r store.Receipt) error {
	_, err := t.tx.Exec(ctx, `UPDATE nijn_inbox SET stopped = ?, result = nullif(?, x'')`+whereID, r.Stopped, r.Result, id.Handler, []byte(id.Message))
	return err
}

func (t handlerTx) SQL() *sql.Tx { return t.tx.(session.SQL).Tx }

func (t handlerTx) Explain(err error) error {
	if isLocked(err) {
		return fmt.Errorf("%w; SQLite has one writer, which is this handler's transaction, so write through outbox.SQLTx(ctx)", err)
	}
	return err
}

func (t handlerTx) Commit(ctx context.Context) error {
	err := t.tx.Commit(ctx)
	if err == nil {
		t.release()
	}
	return err
}

// Rollback has no connection to lose. It fails only where SQLite has rolled back by itself.
func (t handlerTx) Rollback() error {
	defer t.release()
	_ = t.tx.Rollback()
	return nil
}

// Evict finds nothing, since no id is ever busy.
func (d *database) Evict(context.Context, store.ID) (bool, error) { return false, nil }

func (d *database) Forget(ctx context.Context, start string, age time.Duration) (more bool, err error) {
	const step = 5000
	const old = `SELECT rowid FROM nijn_inbox WHERE handled_at < ? AND instr(handler, ?) = 1`
	before := time.Now().Add(-age).UnixNano()
	if err := d.read(ctx, `SELECT EXISTS (`+old+`)`, []any{before, start}, &more); err != nil || !more {
		return false, err
	}
	removed, err := d.exec(ctx, `DELETE FROM nijn_inbox WHERE rowid IN (`+old+` LIMIT ?)`, before, start, step)
	return removed == step, err
}

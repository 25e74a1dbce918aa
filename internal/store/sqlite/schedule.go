package sqlite

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

func (w writer) Schedule(ctx context.Context, prefix string, rows []store.Scheduled) error {
	for i := range rows {
		r := &rows[i]
		_, err := w.tx.Exec(ctx, `REPLACE INTO nijn_schedule (prefix, due, name, lane, key, properties, body)
			VALUES (?, ?, nullif(?, ''), ?, ?, ?, coalesce(?, x''))`, prefix, r.Due.UnixNano(), r.Name, r.Lane(), r.Key, r.Properties, r.Body)
		if err != nil {
			return err
		}
	}
	return nil
}

func (w writer) Cancel(ctx context.Context, prefix string, names []string) (cancelled []string, err error) {
	for _, name := range names {
		removed, err := w.tx.Exec(ctx, `DELETE FROM nijn_schedule INDEXED BY nijn_schedule_name WHERE name = ? AND prefix = ?`, name, prefix)
		if err != nil {
			return nil, err
		}
		if removed > 0 {
			cancelled = append(cancelled, name)
		}
	}
	return cancelled, nil
}

func (d *database) MoveDue(ctx context.Context, prefix string, now time.Time, limits store.Limits) (m store.Moved, err error) {
	// It looks first, since a write waits for the user's open transactions.
	if m.Next, err = d.NextDue(ctx, prefix, time.Time{}); err != nil || m.Next.IsZero() || m.Next.After(now) {
		return m, err
	}
	err = d.write(ctx, func(tx session.Tx) error {
		m, err = moveDue(ctx, tx, prefix, now, limits)
		return err
	})
	if err == nil {
		m.Next, err = d.NextDue(ctx, prefix, now)
	}
	return m, err
}

func moveDue(ctx context.Context, tx session.Tx, prefix string, now time.Time, limits store.Limits) (store.Moved, error) {
	const listed = ` FROM nijn_schedule WHERE id IN (SELECT value FROM json_each(?1))`
	var ids []int64
	var id int64
	var size, total int
	err := tx.Query(ctx, `SELECT id, length(properties) + length(body) FROM nijn_schedule WHERE prefix = ? AND due <= ? ORDER BY due, id LIMIT ?`,
		[]any{prefix, now.UnixNano(), limits.Fresh}, []any{&id, &size}, func() {
			if total < limits.Bytes {
				ids, total = append(ids, id), total+size
			}
		})
	if err != nil || len(ids) == 0 {
		return store.Moved{}, err
	}
	list, _ := json.Marshal(ids) // numbers always encode
	_, err = tx.Exec(ctx, `INSERT INTO nijn_outbox (prefix, lane, key, properties, body, created_at)
		SELECT prefix, lane, key, properties, body, ?2`+listed+` ORDER BY due, id`, string(list), time.Now().UnixNano())
	if err == nil {
		_, err = tx.Exec(ctx, `DELETE`+listed, string(list))
	}
	return store.Moved{Rows: len(ids), More: len(ids) == limits.Fresh || total >= limits.Bytes}, err
}

func (d *database) NextDue(ctx context.Context, prefix string, after time.Time) (time.Time, error) {
	var next int64
	err := d.read(ctx, `SELECT coalesce(min(due), 0) FROM nijn_schedule WHERE prefix = ? AND due > ?`, []any{prefix, session.Nanos(after)}, &next)
	return session.Time(next), err
}

func (d *database) CountScheduled(ctx context.Context, prefix string) (n int64, err error) {
	err = d.read(ctx, `SELECT count(*) FROM (SELECT 1 FROM nijn_schedule WHERE prefix = ? LIMIT ?)`, []any{prefix, store.MaxCount}, &n)
	return n, err
}

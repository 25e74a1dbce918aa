package sqlite

import (
	"context"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

const (
	noteJob = `INSERT INTO nijn_cron (prefix, queue, task, rule, until) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT DO UPDATE SET rule = ?4, until = ?5 WHERE rule <> ?4`
	tickJob = `INSERT INTO nijn_cron (prefix, queue, task, rule, until, last_tick) VALUES (?1, ?2, ?3, ?4, ?5, ?5)
		ON CONFLICT DO UPDATE SET rule = ?4, until = ?5, last_tick = ?5 WHERE last_tick < ?5`
	whereJob = ` WHERE prefix = ?1 AND queue = ?2 AND task = ?3`
)

func (d *database) Jobs(ctx context.Context, prefix string) ([]store.Job, error) {
	return session.ScanJobs(func(dest []any, each func()) error {
		rows, err := d.db.QueryContext(ctx, `SELECT queue, task, rule, until, last_tick FROM nijn_cron WHERE prefix = ?`, prefix)
		if err != nil {
			return err
		}
		defer rows.Close()
		return session.Scan(rows, dest, each)
	})
}

func (d *database) NoteJob(ctx context.Context, prefix string, j store.Job) error {
	return d.write(ctx, func(tx session.Tx) error {
		_, err := session.WriteJob(ctx, tx, noteJob, prefix, j)
		return err
	})
}

// Tick calls task before it writes, since a write keeps everyone else from the pool.
func (d *database) Tick(ctx context.Context, prefix string, j store.Job, task func(context.Context) ([]store.Row, error)) error {
	if err := d.ticking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.ticking.Release(1)
	var had bool
	err := d.read(ctx, `SELECT count(*) > 0 FROM nijn_cron`+whereJob+` AND last_tick >= ?4`, []any{prefix, j.Queue, j.Task, j.Until.UnixNano()}, &had)
	if err != nil || had {
		return err
	}
	rows, err := task(ctx)
	if err != nil {
		return err
	}
	return d.write(ctx, func(tx session.Tx) error {
		if first, err := session.WriteJob(ctx, tx, tickJob, prefix, j); !first {
			return err
		}
		return writer{tx}.Append(ctx, prefix, rows)
	})
}

func (d *database) Rewind(ctx context.Context, prefix string, j store.Job) (bool, error) {
	changed, err := d.exec(ctx, `UPDATE nijn_cron SET until = ?4, last_tick = ?4`+whereJob+` AND last_tick = ?5`,
		prefix, j.Queue, j.Task, j.Until.UnixNano(), j.LastTick.UnixNano())
	return changed > 0, err
}

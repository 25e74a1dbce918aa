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
)

func (d *database) Jobs(ctx context.Context, prefix string) ([]store.Job, error) {
	return session.ScanJobs(func(dest []any, each func()) error {
		rows, err := d.db.QueryContext(ctx, `SELECT queue, task, rule, until FROM nijn_cron WHERE prefix = ?`, prefix)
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

func (d *database) Tick(ctx context.Context, prefix string, j store.Job, work func(context.Context, store.Writer) error) error {
	return d.write(ctx, func(tx session.Tx) error {
		if first, err := session.WriteJob(ctx, tx, tickJob, prefix, j); !first {
			return err
		}
		return work(ctx, writer{tx})
	})
}

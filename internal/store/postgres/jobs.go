package postgres

import (
	"context"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

const (
	noteJob = `INSERT INTO nijn_cron AS c (prefix, queue, task, rule, until) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (prefix, queue, task) DO UPDATE SET rule = $4, until = $5 WHERE c.rule <> $4`
	tickJob = `INSERT INTO nijn_cron AS c (prefix, queue, task, rule, until, last_tick) VALUES ($1, $2, $3, $4, $5, $5)
		ON CONFLICT (prefix, queue, task) DO UPDATE SET rule = $4, until = $5, last_tick = $5 WHERE c.last_tick < $5`
	rewindJob = `UPDATE nijn_cron SET until = $4, last_tick = $4 WHERE prefix = $1 AND queue = $2 AND task = $3
		AND last_tick = $5 AND last_tick > extract(epoch FROM clock_timestamp()) * 1e9`
)

func (d *database) Jobs(ctx context.Context, prefix string) ([]store.Job, error) {
	return session.ScanJobs(func(dest []any, each func()) error {
		return d.operate(ctx, func(ctx context.Context, tx session.Tx) error {
			return tx.Query(ctx, `SELECT queue, task, rule, until, last_tick FROM nijn_cron WHERE prefix = $1`, []any{prefix}, dest, each)
		})
	})
}

func (d *database) NoteJob(ctx context.Context, prefix string, j store.Job) error {
	return d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) error {
		_, err := session.WriteJob(ctx, tx, noteJob, prefix, j)
		return err
	})
}

func (d *database) Tick(ctx context.Context, prefix string, j store.Job, task func(context.Context) ([]store.Row, error)) error {
	return d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) error {
		if first, err := session.WriteJob(ctx, tx, tickJob, prefix, j); !first {
			return err
		}
		rows, err := task(ctx)
		if err != nil {
			return err
		}
		return writer{tx}.Append(ctx, prefix, rows)
	})
}

func (d *database) Rewind(ctx context.Context, prefix string, j store.Job) (bool, error) {
	var changed int64
	err := d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) (err error) {
		changed, err = tx.Exec(ctx, rewindJob, prefix, j.Queue, j.Task, j.Until.UnixNano(), j.LastTick.UnixNano())
		return err
	})
	return changed > 0, err
}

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
)

func (d *database) Jobs(ctx context.Context, prefix string) ([]store.Job, error) {
	return session.ScanJobs(func(dest []any, each func()) error {
		return d.operate(ctx, func(ctx context.Context, tx session.Tx) error {
			return tx.Query(ctx, `SELECT queue, task, rule, until FROM nijn_cron WHERE prefix = $1`, []any{prefix}, dest, each)
		})
	})
}

func (d *database) NoteJob(ctx context.Context, prefix string, j store.Job) error {
	return d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) error {
		_, err := session.WriteJob(ctx, tx, noteJob, prefix, j)
		return err
	})
}

func (d *database) Tick(ctx context.Context, prefix string, j store.Job, work func(context.Context, store.Writer) error) error {
	return d.operateAfter(ctx, lapsing, func(ctx context.Context, tx session.Tx) error {
		if first, err := session.WriteJob(ctx, tx, tickJob, prefix, j); !first {
			return err
		}
		return work(ctx, writer{tx})
	})
}

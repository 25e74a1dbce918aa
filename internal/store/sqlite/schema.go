package sqlite

import (
	"context"
	"embed"
	"fmt"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// migrations/N.sql takes the tables to version N. A released one never changes.
//
//go:embed migrations
var migrations embed.FS

// firstVersion is the first that ran on SQLite.
const firstVersion = 2

func (d *database) Migrate(ctx context.Context) error {
	if err := d.pool.fix(ctx); err != nil {
		return err
	}
	return d.write(ctx, func(tx session.Tx) error {
		have, err := version(ctx, tx)
		for next := max(have+1, firstVersion); next <= store.Version && err == nil; next++ {
			step, _ := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", next)) // a test runs each
			_, err = tx.Exec(ctx, string(step))
		}
		return err
	})
}

func (d *database) Prepare(ctx context.Context) error {
	if err := d.pool.fix(ctx); err != nil {
		return err
	}
	return d.begin.Transact(ctx, func(tx session.Tx) error {
		have, err := version(ctx, tx)
		if err != nil {
			return err
		}
		return store.CheckVersion(have, "call outbox.Migrate")
	})
}

func version(ctx context.Context, tx session.Tx) (v int, err error) {
	var exists bool
	err = tx.Query(ctx, `SELECT count(*) > 0 FROM sqlite_master WHERE name = 'nijn_schema'`, nil, []any{&exists}, nil)
	if err == nil && exists {
		err = tx.Query(ctx, `SELECT version FROM nijn_schema`, nil, []any{&v}, nil)
	}
	return v, err
}

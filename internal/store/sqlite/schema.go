package sqlite

import (
	"context"
	_ "embed"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// schema makes the tables at version 2, which is the first on SQLite. Once released, it never changes.
//
//go:embed schema.sql
var schema string

func (d *database) Migrate(ctx context.Context) error {
	if err := d.pool.fix(ctx); err != nil {
		return err
	}
	return d.write(ctx, func(tx session.Tx) error {
		have, err := version(ctx, tx)
		if err == nil && have == 0 {
			_, err = tx.Exec(ctx, schema)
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

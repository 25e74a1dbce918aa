// Package outboxtest gives a host an outbox and inbox with no database server.
//
// Register [Module] in place of outbox.Module. The test bus's Wait then follows
// messages through the outbox. It works inside testing/synctest.
//
// The database is SQLite, by a pure Go driver that only importers of this
// package link. A handler's SQL has to be SQLite's, through outbox.SQLTx.
package outboxtest

import (
	"context"
	"database/sql"
	"errors"
	"os"

	"go.uber.org/fx"
	driver "modernc.org/sqlite"

	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/internal/store/sqlite"
)

// Module is outbox.Module on a new database with the tables in place. It also
// provides the *sql.DB. Each host gets its own, which is deleted when the host has run and is closed.
func Module(opts ...outbox.Option) fx.Option {
	return fx.Options(fx.Provide(open), outbox.Module(opts...))
}

func open(lc fx.Lifecycle) (*sql.DB, error) {
	dir, err := os.MkdirTemp("", "nijn-outboxtest-")
	if err != nil {
		return nil, err
	}
	db := sqlite.OpenPrivate(&driver.Driver{}, dir)
	remove := func() error { return errors.Join(db.Close(), os.RemoveAll(dir)) }
	if err := outbox.Migrate(context.Background(), db); err != nil {
		return nil, errors.Join(err, remove())
	}
	lc.Append(fx.StopHook(remove))
	return db, nil
}

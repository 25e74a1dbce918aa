package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
	"github.com/nijn/nijn/internal/wait"
)

// migrations/N.sql takes the tables to version N. A released one never changes.
//
//go:embed migrations
var migrations embed.FS

// Schema returns the SQL that takes the tables from a version to the current one.
func Schema(from int) string {
	var steps []string
	for version := max(from, 0); version < store.Version; version++ {
		step, _ := migrations.ReadFile(fmt.Sprintf("migrations/%d.sql", version+1)) // a test runs each
		steps = append(steps, string(step))
	}
	return strings.Join(steps, "\n")
}

// A migration waits for the transactions of running instances, and new ones wait
// for it. So it gives way after a short time, and waits twice as long the next.
const firstLockWait, lastLockWait = 500 * time.Millisecond, 32 * time.Second

func (d *database) Migrate(ctx context.Context) error {
	for lockWait := firstLockWait; ; lockWait *= 2 {
		err := d.begin.Transact(ctx, func(tx session.Tx) error { return migrate(ctx, tx, lockWait) })
		if state := sqlState(err); state != lockNotAvailable && state != deadlockDetected {
			return err
		}
		if lockWait >= lastLockWait || !wait.For(ctx, firstLockWait) {
			return fmt.Errorf("a long transaction is using the tables; end it, or stop the instance that has it: %w", err)
		}
	}
}

func migrate(ctx context.Context, tx session.Tx, lockWait time.Duration) error {
	if _, err := tx.Exec(ctx, readCommitted+"; SELECT pg_advisory_xact_lock(hashtext('nijn_schema'))"); err != nil {
		return err
	}
	have, err := version(ctx, tx)
	if err == nil && have < store.Version {
		_, err = tx.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d;\n%s", lockWait.Milliseconds(), Schema(have)))
	}
	return err
}

func (d *database) Prepare(ctx context.Context) error {
	return d.begin.Transact(ctx, func(tx session.Tx) error {
		have, err := version(ctx, tx)
		if err != nil {
			return err
		}
		return store.CheckVersion(have, fmt.Sprintf("call outbox.Migrate, or run the SQL of outbox.Schema(%d)", have))
	})
}

// findTables gives the schema in which the tables are found, the one in which
// they would be made, and the search path's first if that one is passed over.
const findTables = `SELECT
	coalesce((SELECT schemaname FROM pg_catalog.pg_tables WHERE tablename = 'nijn_schema' AND schemaname = ANY (current_schemas(false))
		ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1), '')::text,
	coalesce(current_schema(), '')::text,
	CASE WHEN first IN ('', '""', '$user', '"$user"', 'pg_temp', 'pg_catalog') THEN ''
		WHEN to_regnamespace(first) = to_regnamespace(quote_ident(current_schema())) THEN '' ELSE first END
FROM (SELECT coalesce(substring(current_setting('search_path') FROM '"(?:[^"]|"")*"|[^, ]+'), '') AS first) path`

// version refuses tables that are further down the search path, since they may be another service's.
func version(ctx context.Context, tx session.Tx) (v int, err error) {
	var found, current, passedOver string
	switch err = tx.Query(ctx, findTables, nil, []any{&found, &current, &passedOver}, nil); {
	case err != nil:
	case passedOver != "":
		err = fmt.Errorf("the search path begins with schema %s, which does not exist or which this role may not use, so the tables would be "+
			"those in %q; create the schema and grant its use, or take it out of search_path", passedOver, current)
	case found != "" && found != current:
		err = fmt.Errorf("the search path begins with schema %[1]q, but the tables are in %[2]q, and may be another service's. "+
			"If they are this service's, put %[2]q first in search_path. "+
			"If not, make its own: call outbox.Migrate once with only %[1]q in search_path, or run the SQL of outbox.Schema(0)", current, found)
	case found != "":
		err = tx.Query(ctx, `SELECT version FROM nijn_schema`, nil, []any{&v}, nil)
	}
	return v, err
}

// The SQLSTATE codes that are told apart.
const (
	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
)

// sqlState is empty unless the server has sent err.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

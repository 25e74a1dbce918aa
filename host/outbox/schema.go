package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// migrations[n] takes the schema from version n to the next. A released one never changes.
var migrations = []string{`CREATE TABLE nijn_schema (version integer NOT NULL);

CREATE TABLE nijn_outbox (
	id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	prefix     text NOT NULL,
	lane       smallint NOT NULL,
	key        text NOT NULL,
	properties text NOT NULL,
	body       bytea NOT NULL,
	created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	attempts   integer NOT NULL DEFAULT 0,
	retry_at   timestamptz,
	error      text
);
CREATE INDEX nijn_outbox_lane ON nijn_outbox (prefix, lane, id);
CREATE INDEX nijn_outbox_failed ON nijn_outbox (prefix, key, id) WHERE retry_at IS NOT NULL;

CREATE FUNCTION nijn_outbox_notify() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM pg_notify('nijn_outbox', ''); RETURN NULL; END $$;
CREATE TRIGGER nijn_outbox_notify AFTER INSERT ON nijn_outbox
FOR EACH STATEMENT EXECUTE FUNCTION nijn_outbox_notify();

CREATE TABLE nijn_inbox (
	handler    text NOT NULL,
	message_id bytea NOT NULL,
	stopped    boolean NOT NULL DEFAULT false,
	handled_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (handler, message_id)
);
CREATE INDEX nijn_inbox_age ON nijn_inbox (handled_at);

INSERT INTO nijn_schema VALUES (1);
`}

// Schema returns the SQL that takes the tables from a version to the current
// one, for teams that run their own migrations. Version 0 is an empty database.
func Schema(from int) string {
	return strings.Join(migrations[min(max(from, 0), len(migrations)):], "\n")
}

// Migrate creates the tables or brings them up to date, in the first schema of
// the search path. Several instances may call it at once, and at every start.
func Migrate[DB *pgxpool.Pool | *sql.DB](ctx context.Context, db DB) error {
	var d database
	switch db := any(db).(type) {
	case *pgxpool.Pool:
		d = pgxDatabase{db}
	case *sql.DB:
		d = sqlDatabase{db}
	}
	err := transact(ctx, d, func(tx transaction) error {
		if _, err := tx.exec(ctx, readCommitted+"; SELECT pg_advisory_xact_lock(hashtext('nijn_schema'))"); err != nil {
			return err
		}
		have, err := version(ctx, tx)
		if err == nil && have < len(migrations) {
			_, err = tx.exec(ctx, Schema(have))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("outbox: migrate: %w", err)
	}
	return nil
}

// readCommitted lets a statement after a lock see what the lock's last holder did, whatever the database's default.
const readCommitted = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"

func version(ctx context.Context, tx transaction) (v int, err error) {
	var exists bool
	const inPath = `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE tablename = 'nijn_schema' AND schemaname = ANY (current_schemas(false)))`
	if err = tx.query(ctx, inPath, nil, []any{&exists}, nil); err == nil && exists {
		err = tx.query(ctx, `SELECT version FROM nijn_schema`, nil, []any{&v}, nil)
	}
	return v, err
}

func (s *store) checkSchema(ctx context.Context) error {
	return transact(ctx, s.db, func(tx transaction) error {
		have, err := version(ctx, tx)
		switch want := len(migrations); {
		case err != nil || have == want:
			return err
		case have > want:
			return fmt.Errorf("the tables are at version %d, and this nijn knows only %d; upgrade nijn", have, want)
		default:
			return fmt.Errorf("the tables are at version %d, and need to be at %d; call outbox.Migrate, or run the SQL of outbox.Schema(%[1]d)", have, want)
		}
	})
}

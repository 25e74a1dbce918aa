package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/postgres"
	"github.com/nijn/nijn/internal/store/sqlite"
)

// Migrate creates the tables or brings them up to date. On PostgreSQL they go in
// the first schema of the search path. Several instances may call it at once, and at every start.
func Migrate[DB *pgxpool.Pool | *sql.DB](ctx context.Context, db DB) error {
	err := errors.New("the database is nil")
	if db != nil {
		d := share(db)
		defer d.release()
		err = d.Migrate(ctx)
	}
	if err != nil {
		return fmt.Errorf("outbox: migrate: %w", err)
	}
	return nil
}

// Schema returns the SQL that takes PostgreSQL's tables from a version to the current
// one, for teams that run their own migrations. Version 0 is an empty database.
func Schema(from int) string { return postgres.Schema(from) }

// database is one pool, with the store in it. The hosts of a process that have
// the same pool share this, so that together they still leave room in it.
type database struct {
	store.Store
	isSQLite bool
	room     *room

	pool  any // its key in shared
	users int
}

var shared = struct {
	sync.Mutex
	byPool map[any]*database
}{byPool: map[any]*database{}}

// share returns the database behind a pool, until that is released.
func share[DB *pgxpool.Pool | *sql.DB](pool DB) *database {
	shared.Lock()
	defer shared.Unlock()
	d := shared.byPool[pool]
	if d == nil {
		d = &database{pool: pool}
		switch pool := d.pool.(type) {
		case *pgxpool.Pool:
			d.Store = postgres.OnPool(pool)
		case *sql.DB:
			if d.Store, d.isSQLite = postgres.OnSQL(pool), sqlite.Is(pool); d.isSQLite {
				d.Store = sqlite.On(pool)
			}
		}
		d.room, shared.byPool[pool] = newRoom(d.Pool), d
	}
	d.users++
	return d
}

func (d *database) release() {
	shared.Lock()
	defer shared.Unlock()
	if d.users--; d.users == 0 {
		delete(shared.byPool, d.pool)
	}
}

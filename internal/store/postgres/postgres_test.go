package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
	"github.com/nijn/nijn/internal/store/storetest"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = pgtest.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	defer server.Stop()
	m.Run()
}

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool, err := pgxpool.New(t.Context(), url)
	hosttest.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func withOperator(t *testing.T, s store.Store, url string) storetest.Database {
	operator := newPool(t, url)
	return storetest.Database{Store: s, Exec: func(query string) error {
		_, err := operator.Exec(t.Context(), query)
		return err
	}}
}

func onPool(t *testing.T, url string) storetest.Database {
	return withOperator(t, OnPool(newPool(t, url)), url)
}

func TestConformance(t *testing.T) {
	bouncer, err := server.StartBouncer(t.Context())
	hosttest.Must(t, err)
	t.Cleanup(bouncer.Stop)
	for name, open := range map[string]func(*testing.T) storetest.Database{
		"pgx":       func(t *testing.T) storetest.Database { return onPool(t, server.NewDatabase(t)) },
		"PgBouncer": func(t *testing.T) storetest.Database { return onPool(t, bouncer.To(server.NewDatabase(t))) },
		"database/sql with the simple protocol": func(t *testing.T) storetest.Database {
			url := server.NewDatabase(t)
			db, err := sql.Open("pgx", url+"&default_query_exec_mode=simple_protocol")
			hosttest.Must(t, err)
			t.Cleanup(func() { _ = db.Close() })
			return withOperator(t, OnSQL(db), url)
		},
	} {
		t.Run(name, func(t *testing.T) { storetest.Run(t, open) })
	}
}

var limits = store.Limits{Lanes: store.Lanes, Fresh: 1000, Retries: 256, Bytes: 64 << 20}

func migrated(t *testing.T) storetest.Database {
	t.Parallel()
	d := onPool(t, server.NewDatabase(t)+"&pool_max_conns=4")
	hosttest.Must(t, d.Store.Migrate(t.Context()))
	return d
}

func TestAClaimReadsLittleOfABacklog(t *testing.T) {
	const fill = `INSERT INTO nijn_outbox (prefix, lane, key, properties, body, retry_at, held) SELECT '', 6, n % 5000 + n / 30000 * 5000, '{}', '',
		CASE WHEN n < 10000 THEN now() + (n - 5000) * interval '1 minute' END, n BETWEEN 10000 AND 29999 FROM generate_series(1, 50000) n;`
	for name, setup := range map[string]string{"never analyzed": fill, "analyzed when empty": "ANALYZE;" + fill, "analyzed when full": fill + "ANALYZE"} {
		t.Run(name, func(t *testing.T) {
			d, ctx := migrated(t), t.Context()
			_, err := d.Store.Claim(ctx, "", limits) // which may leave plans for an empty table
			hosttest.Must(t, errors.Join(err, d.Exec(setup)))
			for range 3 {
				tx, err := d.Store.(*database).begin(ctx)
				hosttest.Must(t, err)
				read := func() (n int) {
					hosttest.Must(t, tx.Query(ctx, `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'nijn_outbox%'`, nil, []any{&n}, nil))
					return n
				}
				_, err = tx.Exec(ctx, readCommitted)
				c, before := &claim{tx: uncommitted{tx}}, read()
				hosttest.Must(t, errors.Join(err, c.read(ctx, "", limits)))
				hosttest.Must(t, c.Finish(ctx, store.Outcome{Sent: []int64{1, 30000}, Held: []int64{30001}, Failed: []store.Failure{{ID: 30002}}}))
				if n, found := read()-before, len(c.rows); found != limits.Fresh+limits.Retries || n > 2*found {
					t.Errorf("a claim read %d rows and index entries to find %d", n, found)
				}
				hosttest.Must(t, tx.Rollback())
			}
		})
	}
}

// uncommitted keeps a transaction open, for its statistics.
type uncommitted struct{ session.Tx }

func (uncommitted) Commit(context.Context) error { return nil }
func (uncommitted) Rollback() error              { return nil }

func TestALookAtFailedAndHeldRowsReadsFewPages(t *testing.T) {
	d, ctx := migrated(t), t.Context()
	hosttest.Must(t, d.Exec(`INSERT INTO nijn_outbox (prefix, lane, key, properties, body, retry_at, held)
		SELECT '', 6, n % 25000, '{}', '', CASE WHEN n < 25000 THEN now() + interval '1 hour' END, n >= 25000 FROM generate_series(0, 49999) n`))
	hosttest.Must(t, d.Store.(*database).operate(ctx, func(ctx context.Context, tx session.Tx) error {
		var before, after int
		const pages = `SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint FROM pg_class WHERE relname LIKE 'nijn_outbox%'`
		err := errors.Join(tx.Query(ctx, pages, nil, []any{&before}, nil), (&claim{tx: tx}).read(ctx, "", limits),
			tx.Query(ctx, selectDelay, []any{""}, []any{new(int64)}, nil), tx.Query(ctx, pages, nil, []any{&after}, nil))
		if n := after - before; n == 0 || n > 120 {
			t.Errorf("it read %d pages, want a few for each lane", n)
		}
		return err
	}))
}

func TestAClaimLapsesUnlessItIsRenewed(t *testing.T) {
	d, ctx := migrated(t), t.Context()
	hosttest.Must(t, d.Exec(`INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ('', 1, '', '{}', ''), ('', 2, '', '{}', '')`))
	take := func() store.Claim {
		c, err := d.Store.Claim(ctx, "", store.Limits{Lanes: 1, Fresh: 1, Bytes: 1})
		hosttest.Must(t, err)
		return c
	}
	renewed, frozen := take(), take()
	var heir store.Claim
	hosttest.Eventually(t, "a lane comes free", func() bool {
		hosttest.Must(t, errors.Join(renewed.Renew(ctx), d.Store.Reclaim(ctx, "")))
		heir = take()
		return heir != nil
	})
	hosttest.Equal(t, "the row that came free", heir.Rows()[0].ID, 2)
	hosttest.Must(t, errors.Join(renewed.Finish(ctx, store.Outcome{}), heir.Finish(ctx, store.Outcome{})))
	if frozen.Finish(ctx, store.Outcome{Sent: []int64{2}}) == nil {
		t.Error("a claim that has lapsed can finish")
	}
}

func TestReclaimEndsAProcessThatFrozeWhileItWasSentRows(t *testing.T) {
	t.Parallel()
	url, ctx := server.NewDatabase(t), t.Context()
	d := onPool(t, url)
	hosttest.Must(t, errors.Join(d.Store.Migrate(ctx), d.Exec(`INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ('', 1, '', '{}', '')`)))
	tx, err := newPool(t, url).Begin(ctx)
	hosttest.Must(t, err)
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, `SELECT pg_advisory_xact_lock(`+laneLock+`, 1)`, "")
	hosttest.Must(t, err)
	unread, err := tx.Query(ctx, `SELECT repeat('x', 1000000) FROM generate_series(1, 200)`)
	hosttest.Must(t, err)
	defer unread.Close()
	hosttest.Eventually(t, "the lane comes free", func() bool {
		time.Sleep(200 * time.Millisecond)
		hosttest.Must(t, d.Store.Reclaim(ctx, ""))
		c, err := d.Store.Claim(ctx, "", limits)
		hosttest.Must(t, err)
		return c != nil && c.Finish(ctx, store.Outcome{}) == nil
	})
}

func TestTablesFurtherDownTheSearchPathAreNotAdopted(t *testing.T) {
	t.Parallel()
	url, ctx := server.NewDatabase(t), t.Context()
	other := onPool(t, url)
	hosttest.Must(t, errors.Join(other.Store.Migrate(ctx), other.Exec(`CREATE SCHEMA billing; CREATE SCHEMA "Odd, name"`)))
	with := func(path string) store.Store { return OnPool(newPool(t, fmt.Sprint(url, "&search_path=", path))) }

	both := with("billing,public")
	hosttest.Mentions(t, both.Migrate(ctx), `"billing"`, `"public"`, "first in search_path")
	hosttest.Mentions(t, both.Prepare(ctx), `"billing"`, `"public"`)
	hosttest.Mentions(t, with("biling,public").Migrate(ctx), "biling", "does not exist")
	hosttest.Must(t, errors.Join(with("billing").Migrate(ctx), both.Migrate(ctx), both.Prepare(ctx), with("PUBLIC,billing").Prepare(ctx)))
	hosttest.Must(t, with(`%22Odd,%20name%22`).Migrate(ctx))
}

func TestMigrationWaitsForARunningHandler(t *testing.T) {
	t.Parallel()
	url, ctx := server.NewDatabase(t), t.Context()
	d := onPool(t, url)
	first, err := migrations.ReadFile("migrations/1.sql")
	hosttest.Must(t, errors.Join(err, d.Exec(string(first))))
	handler, err := newPool(t, url).Begin(ctx)
	hosttest.Must(t, err)
	_, err = handler.Exec(ctx, `INSERT INTO nijn_inbox (handler, message_id) VALUES ('h', 'm')`)
	hosttest.Must(t, err)
	migrating := make(chan error)
	go func() { migrating <- d.Store.Migrate(ctx) }()
	time.Sleep(firstLockWait * 3 / 2)
	_, err = handler.Exec(ctx, `INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ('', 0, '', '{}', '')`)
	hosttest.Must(t, errors.Join(err, handler.Commit(ctx), hosttest.Receive(t, migrating), d.Store.Prepare(ctx)))
}

package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/fx"
	"go.uber.org/goleak"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = pgtest.Start(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := rabbittest.Main(m)
	server.Stop()
	// hosttest.Main would look for leaks while the server's goroutine still runs.
	if err := goleak.Find(goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

type noted struct {
	publisher.DomainEvent `topic:"noted"`
	N                     int
}

// rig is an empty database, reached through one of the two drivers, and an empty broker.
type rig struct {
	*hosttest.Env
	t      *testing.T
	db     database
	supply fx.Option
	admin  *pgxpool.Pool // the test's own way in
}

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool, err := pgxpool.New(t.Context(), url)
	hosttest.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func newRig(t *testing.T, e *hosttest.Env, driver, url string, connections int) *rig {
	r := &rig{Env: e, t: t, admin: newPool(t, url)}
	if driver == "pgx" {
		pool := newPool(t, fmt.Sprint(url, "&pool_max_conns=", connections))
		r.db, r.supply = pgxDatabase{pool}, fx.Supply(pool)
		return r
	}
	db, err := sql.Open("pgx", url)
	hosttest.Must(t, err)
	t.Cleanup(func() { hosttest.Must(t, db.Close()) })
	db.SetMaxOpenConns(connections)
	r.db, r.supply = sqlDatabase{db}, fx.Supply(db)
	return r
}

func onEachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	t.Parallel()
	for _, driver := range []string{"pgx", "sql"} {
		t.Run(driver, func(t *testing.T) { test(t, driver) })
	}
}

// everywhere runs test with each driver on each bus, with the tables in place.
func everywhere(t *testing.T, connections int, test func(*testing.T, *rig)) {
	onEachDriver(t, func(t *testing.T, driver string) {
		hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
			test(t, newRig(t, e, driver, server.NewDatabase(t), connections).ready())
		})
	})
}

func (r *rig) migrate() error {
	if d, ok := r.db.(pgxDatabase); ok {
		return Migrate(r.t.Context(), d.pool)
	}
	return Migrate(r.t.Context(), r.db.(sqlDatabase).db)
}

// ready makes the tables, and a queue "seen" that gets each noted.
func (r *rig) ready() *rig {
	hosttest.Must(r.t, r.migrate())
	r.exec("CREATE TABLE effects (n integer)")
	exchange := r.Bus.Settings().Exchange
	hosttest.Must(r.t, r.Bus.Declare(r.t.Context(), bus.Topology{
		Exchanges: []bus.Exchange{exchange},
		Queues:    []bus.Queue{{Name: "seen", Kind: bus.Quorum, Bindings: []bus.Binding{{Exchange: exchange.Name, Pattern: "noted"}}}},
	}))
	return r
}

func (r *rig) start(b *hostbuilder.Builder, opts ...Option) (box *Outbox, h *host.MicroserviceHost) {
	h = r.Start(b.RegisterDependencies(r.supply, Module(opts...), fx.Populate(&box)))
	return box, h
}

func (r *rig) exec(query string, args ...any) {
	r.t.Helper()
	_, err := r.admin.Exec(r.t.Context(), query, args...)
	hosttest.Must(r.t, err)
}

func (r *rig) count(from string) (n int) {
	r.t.Helper()
	hosttest.Must(r.t, r.admin.QueryRow(r.t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (r *rig) awaitCount(from string, n int) {
	r.t.Helper()
	hosttest.Eventually(r.t, fmt.Sprint(n, " rows in ", from), func() bool { return r.count(from) == n })
}

// within gives work a publisher in a new transaction, as a user of the driver gets one.
func within(ctx context.Context, box *Outbox, work func(*publisher.Publisher) error) error {
	return transact(ctx, box.db, func(tx transaction) error {
		if tx, ok := tx.(pgxTx); ok {
			return work(box.In(tx.tx))
		}
		return work(box.InSQL(tx.(sqlTx).tx))
	})
}

func (r *rig) commit(box *Outbox, m publisher.Message, opts ...publisher.Option) {
	r.t.Helper()
	ctx := r.t.Context()
	hosttest.Must(r.t, within(ctx, box, func(p *publisher.Publisher) error { return p.With(opts...).Publish(ctx, m) }))
}

// expect takes the next messages of a queue, which are to be noteds with these numbers.
func (r *rig) expect(queue string, numbers ...int) []bus.Message {
	r.t.Helper()
	msgs := r.Take(queue, len(numbers))
	for i, m := range msgs {
		hosttest.Equal(r.t, "body", string(m.Body), fmt.Sprintf(`{"N":%d}`, numbers[i]))
	}
	return msgs
}

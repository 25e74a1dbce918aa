package outbox

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/fx"
	"go.uber.org/goleak"
	_ "modernc.org/sqlite"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

var server *pgtest.Server

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores. The command line still wins.
	err := flag.Set("test.parallel", "6")
	if err == nil {
		server, err = pgtest.Start(context.Background())
	}
	if err != nil {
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

// The drivers. Only the first two are PostgreSQL's.
var drivers = []string{"pgx", "sql", "sqlite"}

// rig is an empty database, reached through one of the drivers, and an empty broker.
type rig struct {
	*hosttest.Env
	t *testing.T
	// Of these two, one is set.
	pool *pgxpool.Pool
	db   *sql.DB

	driver string
	admin  *sql.DB // the test's own way in
}

func openSQL(t *testing.T, driver, url string) *sql.DB {
	db, err := sql.Open(driver, url)
	hosttest.Must(t, err)
	t.Cleanup(func() { hosttest.Must(t, db.Close()) })
	return db
}

// newRig makes a new database if url is empty. SQLite keeps its default settings, unless there is to be one connection.
func newRig(t *testing.T, e *hosttest.Env, driver, url string, connections int) *rig {
	r := &rig{Env: e, t: t, driver: driver}
	if driver == "sqlite" {
		file := filepath.Join(t.TempDir(), "db")
		if r.db, r.admin = openSQL(t, driver, file), openSQL(t, driver, file+"?_pragma=busy_timeout(10000)"); connections == 1 {
			r.db.SetMaxOpenConns(1)
		}
		return r
	}
	if url == "" {
		url = server.NewDatabase(t)
	}
	if r.admin = openSQL(t, "pgx", url); driver == "sql" {
		r.db = openSQL(t, "pgx", url)
		r.db.SetMaxOpenConns(connections)
		return r
	}
	var err error
	r.pool, err = pgxpool.New(t.Context(), fmt.Sprint(url, "&pool_max_conns=", connections))
	hosttest.Must(t, err)
	t.Cleanup(r.pool.Close)
	return r
}

func on(t *testing.T, drivers []string, test func(t *testing.T, driver string)) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) { test(t, driver) })
	}
}

func onPostgres(t *testing.T, test func(t *testing.T, driver string)) { on(t, drivers[:2], test) }

// inMemory runs test with each of the drivers on the test bus, with the tables in place.
func inMemory(t *testing.T, drivers []string, connections int, test func(*testing.T, *rig)) {
	on(t, drivers, func(t *testing.T, driver string) {
		t.Parallel()
		test(t, newRig(t, hosttest.InMemory(t), driver, "", connections).ready())
	})
}

// onEachBus is inMemory, and the same on RabbitMQ.
func onEachBus(t *testing.T, drivers []string, connections int, test func(*testing.T, *rig)) {
	on(t, drivers, func(t *testing.T, driver string) {
		hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) { test(t, newRig(t, e, driver, "", connections).ready()) })
	})
}

func everywhere(t *testing.T, connections int, test func(*testing.T, *rig)) {
	onEachBus(t, drivers, connections, test)
}

func (r *rig) supply() fx.Option {
	if r.pool != nil {
		return fx.Supply(r.pool)
	}
	return fx.Supply(r.db)
}

func (r *rig) migrate() error {
	if r.pool != nil {
		return Migrate(r.t.Context(), r.pool)
	}
	return Migrate(r.t.Context(), r.db)
}

// query runs a statement on the service's pool, outside any transaction.
func (r *rig) query(ctx context.Context, query string) (err error) {
	if r.pool != nil {
		_, err = r.pool.Exec(ctx, query)
	} else {
		_, err = r.db.ExecContext(ctx, query)
	}
	return err
}

// inTx runs a statement in a handler's transaction.
func inTx(ctx context.Context, query string, args ...any) (err error) {
	if tx := Tx(ctx); tx != nil {
		_, err = tx.Exec(ctx, query, args...)
	} else {
		_, err = SQLTx(ctx).ExecContext(ctx, query, args...)
	}
	return err
}

func (r *rig) wait() {
	r.t.Helper()
	hosttest.Must(r.t, r.Bus.(*testbus.Bus).Wait(r.t.Context()))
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
	h = r.Start(b.RegisterDependencies(r.supply(), Module(opts...), fx.Populate(&box)))
	return box, h
}

func (r *rig) exec(query string, args ...any) {
	r.t.Helper()
	_, err := r.admin.ExecContext(r.t.Context(), query, args...)
	hosttest.Must(r.t, err)
}

func (r *rig) count(from string) (n int) {
	r.t.Helper()
	hosttest.Must(r.t, r.admin.QueryRowContext(r.t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

func (r *rig) awaitCount(from string, n int) {
	r.t.Helper()
	hosttest.Eventually(r.t, fmt.Sprint(n, " rows in ", from), func() bool {
		var got int // a database that has been restarted may fail the first try
		return r.admin.QueryRowContext(r.t.Context(), "SELECT count(*) FROM "+from).Scan(&got) == nil && got == n
	})
}

// within gives work a publisher in a new transaction, as a user of the driver gets one.
func (r *rig) within(ctx context.Context, box *Outbox, work func(*publisher.Publisher) error) error {
	if r.pool != nil {
		return pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error { return work(box.In(tx)) })
	}
	tx, err := r.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(box.InSQL(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func (r *rig) commit(box *Outbox, m publisher.Message, opts ...publisher.Option) {
	r.t.Helper()
	ctx := r.t.Context()
	hosttest.Must(r.t, r.within(ctx, box, func(p *publisher.Publisher) error { return p.With(opts...).Publish(ctx, m) }))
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

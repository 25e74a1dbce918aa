package combination

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/internal/dev/pgtest"
)

// postgres is a server that starts when the first stage needs it.
type postgres struct {
	start  func() error
	server *pgtest.Server
	users  chan struct{} // holds a token for each stage that has a database here
}

// sharedPostgres is for the stages that do not kill it. Six of them stay within its 100 connections.
var sharedPostgres = newPostgres(6)

func newPostgres(mostUsers int) *postgres {
	p := &postgres{users: make(chan struct{}, mostUsers)}
	p.start = sync.OnceValue(func() (err error) {
		p.server, err = pgtest.Start(context.Background())
		return err
	})
	return p
}

// privatePostgres is for one stage at a time, which may kill it.
func privatePostgres(t *testing.T) *postgres {
	p := newPostgres(1)
	t.Cleanup(p.stop)
	return p
}

func (p *postgres) stop() {
	if p.server != nil {
		p.server.Stop()
	}
}

// database is a stage's own, with the test's connection to it.
type database struct {
	t      *testing.T
	server *pgtest.Server
	url    string
	pool   *pgxpool.Pool
}

// newDatabase waits until the server has room for one more stage.
func (p *postgres) newDatabase(t *testing.T) *database {
	p.users <- struct{}{}
	t.Cleanup(func() { <-p.users })
	must(t, p.start())
	d := &database{t: t, server: p.server, url: p.server.NewDatabase(t)}
	var err error
	d.pool, err = pgxpool.New(t.Context(), d.url)
	must(t, err)
	t.Cleanup(d.pool.Close)
	d.exec(service.EffectsTable)
	return d
}

func (d *database) restart() {
	must(d.t, d.server.Restart(d.t.Context()))
	d.pool.Reset()
}

func (d *database) exec(sql string) {
	d.t.Helper()
	_, err := d.pool.Exec(d.t.Context(), sql)
	must(d.t, err)
}

// number runs a query that gives one.
func (d *database) number(query string) (n int) {
	d.t.Helper()
	must(d.t, d.pool.QueryRow(d.t.Context(), query).Scan(&n))
	return n
}

func (d *database) outboxRows() int { return d.number(`SELECT count(*) FROM nijn_outbox`) }

// effects returns, by job, the process of each row that has been committed.
func (d *database) effects() map[int32][]int32 {
	rows, err := d.pool.Query(d.t.Context(), `SELECT job, process FROM effects`)
	must(d.t, err)
	byJob := map[int32][]int32{}
	var job, process int32
	_, err = pgx.ForEachRow(rows, []any{&job, &process}, func() error {
		byJob[job] = append(byJob[job], process)
		return nil
	})
	must(d.t, err)
	return byJob
}

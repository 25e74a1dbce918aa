package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// Accounts open at zero, and may be overdrawn.
var bankSchema = fmt.Sprintf(`
CREATE TABLE accounts (id bigint PRIMARY KEY, balance bigint NOT NULL DEFAULT 0, in_transit bigint NOT NULL DEFAULT 0);
CREATE TABLE transfers (id bigserial PRIMARY KEY, payer bigint NOT NULL, payee bigint NOT NULL, cents bigint NOT NULL);
INSERT INTO accounts (id) SELECT generate_series(1, %d)`, accounts)

// bankRun is a run whose services share a database.
type bankRun struct {
	*run
	server *pgtest.Server
	url    string
	db     *pgxpool.Pool
	rate   int // transfers a second, of each service
}

func TestEveryBalanceEndsExact(t *testing.T) {
	r := &bankRun{server: pgtest.New(t), rate: 150, run: &run{
		stage: newStage(t), random: rand.New(rand.NewPCG(*seed, 0)),
		nodes: []*rabbittest.Node{rabbittest.New(t, rabbittest.Options{})},
	}}
	service := fault{"SIGKILL a service", func(*run) { r.killBank() }}
	database := fault{"SIGKILL the database", func(*run) { r.killDatabase() }}
	broker := fault{"SIGKILL the broker", func(*run) { r.killBankBroker() }}
	transfers, faults := 2000, []fault{service, service, database, broker}
	if *long {
		transfers, faults = 20_000, append(slices.Repeat([]fault{service, service, service, database}, 3), broker, broker)
	}

	r.url = r.server.NewDatabase(t)
	var err error
	r.db, err = pgxpool.New(t.Context(), r.url)
	must(t, err)
	defer r.db.Close()
	_, err = r.db.Exec(t.Context(), bankSchema)
	must(t, err)
	for range 3 {
		r.services = append(r.services, r.startBank())
	}
	r.declared = time.Now()

	r.inflict(scenario{events: transfers, faults: faults}, r.awaitTransfers)
	for _, s := range r.services {
		s.Signal(toggleSignal)
		s.Expect("tellers stopped")
	}
	r.checkDrained()
	r.checkBalances(r.committed())
}

func (r *bankRun) startBank() *actor {
	return r.start("bank", route{urls: r.nodes[0].URL()}, "-database", r.url, "-rate", fmt.Sprint(r.rate))
}

// awaitTransfers returns once every service has begun a new transfer, and has done the last step of one.
func (r *bankRun) awaitTransfers() {
	r.t.Helper()
	now := time.Now()
	for _, s := range r.services {
		r.await(fmt.Sprint("transfers through service ", s.PID()), func() bool { return r.did(s, now, confirmed, settled) })
	}
}

func (r *bankRun) killBank() {
	i := r.random.IntN(len(r.services))
	r.services[i].Signal(syscall.SIGKILL)
	r.services[i].Wait()
	r.services[i] = r.startBank()
}

func (r *bankRun) killDatabase() {
	r.server.Kill()
	must(r.t, r.server.Restart(r.t.Context()))
	r.db.Reset()
}

func (r *bankRun) killBankBroker() {
	r.ageQueues(r.awaitTransfers)
	r.nodes[0].Kill()
	must(r.t, r.nodes[0].Restart(r.t.Context()))
}

// checkDrained waits until no message is left that could change a balance.
// The broker's counts lag, so they must be zero while the database stands still.
func (r *bankRun) checkDrained() {
	progress := func() (rows, ids int) {
		must(r.t, r.db.QueryRow(r.t.Context(), `SELECT (SELECT count(*) FROM nijn_outbox), (SELECT count(*) FROM nijn_inbox)`).Scan(&rows, &ids))
		return rows, ids
	}
	var rows, parked, waiting int
	drained := r.eventually(func() bool {
		var before int
		if rows, before = progress(); rows > 0 {
			return false
		}
		parked, waiting = r.queued()
		rowsAfter, after := progress()
		return waiting == 0 && rowsAfter == 0 && after == before
	})
	if !drained || parked > 0 {
		r.t.Errorf("%d rows are in the outbox, %d messages queued and %d parked, want none", rows, waiting, parked)
	}
	must(r.t, r.update())
	r.t.Logf("transfers: %d acknowledged, %d rolled back on purpose, %d failed in an outage; %d credits failed once on purpose",
		r.count[confirmed], r.count[rolledBack], r.count[unconfirmed], r.count[failedOnce])
	r.t.Logf("duplicates: %d from the kills, %d on purpose; %d parked", r.duplicates, r.count[copied], parked)
	if r.count[rolledBack] == 0 || r.count[failedOnce] == 0 || r.count[copied] == 0 {
		r.t.Error("the run lacks a rollback, a failed credit or a duplicate")
	}
}

// committed returns the transfers that the database holds, and checks them against the ledger.
func (r *bankRun) committed() []transfer {
	rows, _ := r.db.Query(r.t.Context(), `SELECT id AS n, payer, payee, cents FROM transfers`) // CollectRows has the error
	transfers, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[transfer])
	must(r.t, err)
	stray, unsent := maps.Clone(r.events), 0
	for _, m := range transfers {
		if !stray[m.N].handled {
			unsent++
		}
		delete(stray, m.N)
	}
	r.t.Logf("%d transfers committed, %d of them never published; %d acknowledged or published without a commit", len(transfers), unsent, len(stray))
	if unsent > 0 || len(stray) > 0 {
		r.t.Error("the events are not those of the committed transfers")
	}
	return transfers
}

func (r *bankRun) checkBalances(transfers []transfer) {
	want := map[int64]int64{}
	for _, m := range transfers {
		want[m.Payer] -= m.Cents
		want[m.Payee] += m.Cents
	}
	var id, balance, inTransit, exact int64
	rows, _ := r.db.Query(r.t.Context(), `SELECT id, balance, in_transit FROM accounts ORDER BY id`) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&id, &balance, &inTransit}, func() error {
		if balance != want[id] || inTransit != 0 {
			r.t.Errorf("account %d has %d with %d in transit, want %d with 0", id, balance, inTransit, want[id])
		} else {
			exact++
		}
		return nil
	})
	must(r.t, err)
	r.t.Logf("%d of %d balances are exact", exact, accounts)
}

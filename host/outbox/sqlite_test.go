package outbox

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// Such a transaction fails if anyone else writes between its two statements.
func TestTheRelayDisturbsNoTransactionThatReadsAndThenWrites(t *testing.T) {
	inMemory(t, drivers[2:], 0, func(t *testing.T, r *rig) {
		const commits = 300
		box, _ := r.start(hostbuilder.New())
		for n := range commits {
			tx, err := r.db.BeginTx(t.Context(), nil)
			hosttest.Must(t, err)
			hosttest.Must(t, errors.Join(tx.QueryRow("SELECT count(*) FROM effects").Scan(new(int)), box.InSQL(tx).Publish(t.Context(), noted{N: n}), tx.Commit()))
		}
		r.wait()
		hosttest.Equal(t, "messages", r.Bus.(*testbus.Bus).Queue("seen").Len(), commits)
	})
}

func TestSQLiteInMemory(t *testing.T) {
	t.Parallel()
	db := openSQL(t, "sqlite", ":memory:")
	r := (&rig{Env: hosttest.InMemory(t), t: t, db: db, admin: db}).ready()
	r.runJobs(20, func(ctx context.Context, p *publisher.Publisher, _ int) error { return p.Publish(ctx, noted{}) })
	r.wait()
	hosttest.Equal(t, "jobs and messages", []int{r.count("effects"), len(testbus.Published[noted](r.Bus.(*testbus.Bus)))}, []int{20, 20})
}

func TestWhatOneWriterCannotDoIsSaid(t *testing.T) {
	t.Parallel()
	for name, w := range map[string]func(*rig) work{
		"a call to an inbox handler": func(*rig) work { return digging(1) },
		"a write beside the transaction": func(r *rig) work {
			return func(ctx context.Context, _ *publisher.Publisher, _ int) error {
				hosttest.Must(r.t, r.query(ctx, "SELECT count(*) FROM effects"))
				return r.query(ctx, "INSERT INTO effects VALUES (1)")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, drivers[2:], 0, func(t *testing.T, r *rig) {
				r.runJobs(1, w(r))
				hosttest.Mentions(t, r.parkedJob(), "SQLite has one writer")
			})
		})
	}
}

func TestSQLiteRefusesATransactionOfPgx(t *testing.T) {
	inMemory(t, drivers[2:], 0, func(t *testing.T, r *rig) {
		box, _ := r.start(hostbuilder.New())
		hosttest.Mentions(t, box.In(struct{ pgx.Tx }{}).Publish(t.Context(), noted{}), "use InSQL")
	})
}

func TestAWriteGetsInBetweenABacklogOfHandlers(t *testing.T) {
	inMemory(t, drivers[2:], 0, func(t *testing.T, r *rig) {
		r.runJobs(1000, func(context.Context, *publisher.Publisher, int) error { time.Sleep(50 * time.Millisecond); return nil })
		r.Log.Await("one at a time")
		for range 5 {
			hosttest.Must(t, r.query(t.Context(), "INSERT INTO effects VALUES (-1)"))
			time.Sleep(10 * time.Millisecond)
		}
	})
}

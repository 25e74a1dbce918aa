package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// A workshop's jobs have one attempt, so none that used it would be done.
func TestMessagesWaitOutADatabaseOutage(t *testing.T) {
	on(t, drivers[:2], func(t *testing.T, driver string) {
		hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
			own := pgtest.New(t)
			r := newRig(t, e, driver, own.URL(), 4).ready()
			began, killed := make(chan int, 100), make(chan struct{})
			work := func(ctx context.Context, _ *publisher.Publisher, _ int) error {
				began <- 1
				<-killed
				return nil
			}
			h := r.runJobs(10, work)
			hosttest.Receive(t, began)
			own.Kill()
			close(killed)
			r.Log.Await("messages wait for the database")
			hosttest.Must(t, own.Restart(t.Context()))
			r.awaitCount("effects", 10)

			own.Kill()
			hosttest.Must(t, h.Publisher().Publish(t.Context(), job{}))
			hosttest.Eventually(t, "a fault", func() bool { return h.Health() != nil })
			hosttest.Must(t, h.Close())
			hosttest.Must(t, own.Restart(t.Context()))
			r.runJobs(0, work)
			r.awaitCount("effects", 11)
		})
	})
}

func TestAHandlerThatBreaksItsOwnConnectionUsesItsAttempts(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		query   string
		timeout time.Duration
		runs    int32
	}{
		"by ending the session": {"SELECT pg_terminate_backend(pg_backend_pid())", time.Minute, 1 + freeLosses},
		"by a timeout":          {"SELECT pg_sleep(10)", 50 * time.Millisecond, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, drivers[:2], 4, func(t *testing.T, r *rig) {
				var runs atomic.Int32
				r.runJobs(1, func(ctx context.Context, _ *publisher.Publisher, _ int) error {
					runs.Add(1)
					ctx, cancel := context.WithTimeout(ctx, tc.timeout)
					defer cancel()
					return errors.Join(errBroken, inTx(ctx, tc.query))
				})
				hosttest.Mentions(t, r.parkedJob(), errBroken.Error())
				hosttest.Equal(t, "runs", runs.Load(), tc.runs)
			})
		})
	}
}

type twoSteps struct {
	_ listener.Queue       `queue:"steps"`
	_ listener.Topic[paid] `method:"First" step:"1" inbox:"true" onerror:"continue"`
	_ listener.Topic[paid] `method:"Second" step:"2"`

	Ran chan int `inject:""`
}

func (s *twoSteps) First(paid)  { s.Ran <- 1 }
func (s *twoSteps) Second(paid) { s.Ran <- 2 }

func TestNoStepOvertakesOneThatWaitsForTheDatabase(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		ran := make(chan int, 10)
		serve := func() *hostbuilder.Builder {
			return hostbuilder.New().AddListeners(listener.Of[twoSteps]()).RegisterDependencies(fx.Supply(ran))
		}
		_, h := r.start(serve())
		r.exec("ALTER TABLE nijn_inbox RENAME TO away")
		hosttest.Must(t, h.Publisher().Publish(t.Context(), paid{}))
		r.Log.Await("messages wait for the database")
		hosttest.Must(t, h.Close())
		r.exec("ALTER TABLE away RENAME TO nijn_inbox")
		r.start(serve())
		hosttest.Equal(t, "steps", []int{hosttest.Receive(t, ran), hosttest.Receive(t, ran)}, []int{1, 2})
	})
}

func TestNothingIsSentOutOfADatabaseThatCanOnlyBeRead(t *testing.T) {
	t.Parallel()
	url := server.NewDatabase(t)
	r := newRig(t, hosttest.InMemory(t), "pgx", url, 4).ready()
	r.exec(`INSERT INTO nijn_outbox (prefix, lane, key, properties, body) VALUES ('', 0, '', '{"routing_key":"seen"}', '')`)
	newRig(t, r.Env, "pgx", url+"&default_transaction_read_only=on", 4).start(hostbuilder.New())
	r.Log.Await("cannot relay yet", "read-only")
	hosttest.Equal(t, "messages", r.Bus.(*testbus.Bus).Queue("seen").Len(), 0)
}

func TestAHandlersOwnMistakesAreNoOutage(t *testing.T) {
	t.Parallel()
	for cause, mistake := range map[string]func(context.Context) error{
		"leave committing": func(ctx context.Context) error { return Tx(ctx).Commit(ctx) },
		"conn busy": func(ctx context.Context) error {
			_, err := Tx(ctx).Query(ctx, "SELECT generate_series(1, 100000)")
			return err
		},
	} {
		t.Run(cause, func(t *testing.T) {
			inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
				var runs atomic.Int32
				_, h := r.start(serveLedger(func(ctx context.Context, _ *ledger) error { runs.Add(1); return mistake(ctx) }))
				_, err := publisher.Send(t.Context(), h.Publisher(), charge{})
				hosttest.Mentions(t, err, cause)
				hosttest.Equal(t, "runs", runs.Load(), 1)
			})
		})
	}
}

func TestAMessageIsTakenOverFromAnInstanceThatHasFrozenInItsHandler(t *testing.T) {
	inMemory(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		began := make(chan int)
		serve := func(end ending) *hostbuilder.Builder {
			return serveLedger(end).WithShutdownTimeout(100 * time.Millisecond)
		}
		_, frozen := r.start(serve(func(context.Context, *ledger) error { began <- 1; <-t.Context().Done(); return nil }))
		hosttest.Must(t, frozen.Publisher().Publish(t.Context(), paid{N: 1}))
		hosttest.Receive(t, began)
		hosttest.Mentions(t, frozen.Close(), "shutdown timeout") // the message goes back, and the transaction stays

		r.start(serve(func(context.Context, *ledger) error { return nil }))
		r.expect("seen", 1)
		r.Log.Await("rolled back an idle transaction")
		hosttest.Equal(t, "effects", r.count("effects"), 1)
	})
}

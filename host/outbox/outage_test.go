package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/publisher"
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

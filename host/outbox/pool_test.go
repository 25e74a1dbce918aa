package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/fx"
	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type job struct {
	publisher.DomainTask `queue:"jobs"`
	N                    int
}

// dig calls itself until Depth is 1.
type dig struct {
	publisher.DomainCommand[int] `queue:"digs"`
	Depth                        int
}

// work is what each of a workshop's handlers does in its transaction. For a job, depth is 0.
type work func(ctx context.Context, p *publisher.Publisher, depth int) error

type workshop struct {
	_ listener.Task[job]    `inbox:"true" retry:"none"`
	_ listener.Command[dig] `inbox:"true" concurrency:"4"`

	Publisher *publisher.Publisher `inject:""`
	Work      work                 `inject:""`
}

func (w *workshop) Do(ctx context.Context, j job) error {
	if err := w.Work(ctx, w.Publisher, 0); err != nil {
		return err
	}
	return inTx(ctx, "INSERT INTO effects VALUES ($1)", j.N)
}

func (w *workshop) Dig(ctx context.Context, d dig) (int, error) {
	if d.Depth > 1 {
		return publisher.Send(ctx, w.Publisher, dig{Depth: d.Depth - 1})
	}
	return 1, w.Work(ctx, w.Publisher, d.Depth)
}

// runJobs starts a workshop, and gives it so many jobs.
func (r *rig) runJobs(n int, w work) *host.MicroserviceHost {
	_, h := r.start(hostbuilder.New().AddListeners(listener.Of[workshop]()).RegisterDependencies(fx.Supply(w)))
	for i := range n {
		hosttest.Must(r.t, h.Publisher().Publish(r.t.Context(), job{N: i}))
	}
	return h
}

func (r *rig) parkedJob() error {
	cause, _ := r.Take("jobs.error", 1)[0].Headers.Text(bus.HeaderError)
	return errors.New(cause)
}

// patiently lets a call wait its turn on a busy machine.
var patiently = publisher.Timeout(25 * time.Second)

func digging(depth int) work {
	return func(ctx context.Context, p *publisher.Publisher, at int) (err error) {
		if at == 0 {
			_, err = publisher.Send(ctx, p.With(patiently), dig{Depth: depth})
		}
		return err
	}
}

func TestHandlersLeaveRoomForQueriesCallsAndTheRelay(t *testing.T) {
	onEachBus(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		const jobs = 50
		h := r.runJobs(jobs, func(ctx context.Context, p *publisher.Publisher, depth int) error {
			return errors.Join(r.query(ctx, "SELECT 1"), digging(1)(ctx, p, depth), p.Publish(ctx, noted{}))
		})
		// Callers from outside keep the command's own workers waiting for a connection.
		var outside errgroup.Group
		for range jobs {
			outside.Go(func() error { return digging(1)(t.Context(), h.Publisher(), 0) })
		}
		hosttest.Must(t, outside.Wait())
		r.awaitCount("effects", jobs)
		r.Take("seen", 3*jobs)
		hosttest.Equal(t, "lines about the pool", len(r.Log.Lines("pool limits", "pool=4", "handlers=2")), 1)
	})
}

func TestTheRelayWorksBesideABacklogOfSlowHandlers(t *testing.T) {
	inMemory(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		slow, release := context.WithCancel(t.Context())
		defer release()
		h := r.runJobs(50, func(context.Context, *publisher.Publisher, int) error { <-slow.Done(); return nil })
		r.Log.Await("pool limits")
		box, second := r.start(hostbuilder.New())
		r.commit(box, noted{N: 1})
		r.expect("seen", 1)
		time.Sleep(certainAfter + 2*stallLookEvery) // slow is not stalled
		hosttest.Must(t, errors.Join(h.Health(), second.Health()))

		// A stop waits only for the two that have begun.
		time.AfterFunc(2*time.Second, release)
		hosttest.Must(t, h.Close())
		hosttest.Equal(t, "jobs done", r.count("effects"), 2)
		r.runJobs(0, func(context.Context, *publisher.Publisher, int) error { return nil })
		r.wait()
		hosttest.Equal(t, "jobs done", r.count("effects"), 50)
	})
}

func TestAWaitThatCannotEndNamesThePool(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		pool int
		work func(*rig) work
	}{
		"a query": {1, func(r *rig) work {
			return func(ctx context.Context, _ *publisher.Publisher, _ int) error {
				queries, ctx := errgroup.WithContext(ctx)
				queries.Go(func() error { return r.query(ctx, "SELECT 1") })
				return queries.Wait()
			}
		}},
		"a query with its own context": {1, func(r *rig) work {
			return func(context.Context, *publisher.Publisher, int) error { return r.query(r.t.Context(), "SELECT 1") }
		}},
		"a call":     {1, func(*rig) work { return digging(1) }},
		"deep calls": {4, func(*rig) work { return digging(3) }},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, drivers[:2], tc.pool, func(t *testing.T, r *rig) {
				r.runJobs(1, tc.work(r))
				hosttest.Mentions(t, r.parkedJob(), fmt.Sprint("the pool has ", tc.pool), "pool_max_conns")
			})
		})
	}
}

func TestASlowHandlerOnTheOnlyConnectionIsLeftAlone(t *testing.T) {
	inMemory(t, drivers[:2], 1, func(t *testing.T, r *rig) {
		r.runJobs(1, func(ctx context.Context, _ *publisher.Publisher, _ int) error {
			time.Sleep(certainAfter + 3*stallLookEvery)
			return ctx.Err()
		})
		r.wait()
		hosttest.Equal(t, "jobs done", r.count("effects"), 1)
	})
}

type audit struct {
	publisher.DomainCommand[int] `queue:"audits"`
}

type auditor struct {
	_ listener.Command[audit] `inbox:"true" ordered:"true"`
}

func (*auditor) Audit(audit) (int, error) { return 1, nil }

// Such calls have to pass the broker, where they can be behind callers from outside.
func TestCallsToAnOrderedOrStoredCommandOfTheSameHostGetThrough(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *publisher.Publisher) (int, error){
		"ordered": func(ctx context.Context, p *publisher.Publisher) (int, error) { return publisher.Send(ctx, p, audit{}) },
		"stored": func(ctx context.Context, p *publisher.Publisher) (int, error) {
			return publisher.Send(ctx, p, settle{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, drivers[:1], 4, func(t *testing.T, r *rig) {
				const jobs, outsiders = 8, 40
				began, proceed := make(chan int, jobs), make(chan struct{})
				w := work(func(ctx context.Context, p *publisher.Publisher, _ int) error {
					began <- 1
					<-proceed
					_, err := call(ctx, p.With(patiently))
					return err
				})
				_, h := r.start(hostbuilder.New().AddListeners(listener.Of[workshop](), listener.Of[auditor](), listener.Of[settler]()).
					RegisterDependencies(fx.Supply(w, func() int { return 1 })))
				hosttest.Must(t, h.Publisher().Publish(t.Context(), slices.Repeat([]publisher.Message{job{}}, jobs)...))
				hosttest.Receive(t, began)
				hosttest.Receive(t, began)
				var outside errgroup.Group
				for range outsiders {
					outside.Go(func() error {
						_, err := call(t.Context(), h.Publisher().With(patiently))
						return err
					})
				}
				time.Sleep(200 * time.Millisecond) // for those to be ahead
				close(proceed)
				hosttest.Must(t, outside.Wait())
				r.awaitCount("effects", jobs)
			})
		})
	}
}

func TestABacklogOnOneQueueHoldsUpNoOther(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		h := r.runJobs(100, func(_ context.Context, _ *publisher.Publisher, depth int) error {
			time.Sleep(time.Duration(1-depth) * 200 * time.Millisecond)
			return nil
		})
		r.Log.Await("pool limits")
		before := r.count("effects")
		hosttest.Must(t, digging(1)(t.Context(), h.Publisher(), 0))
		if ahead := r.count("effects") - before; ahead > 15 {
			t.Errorf("%d jobs ran ahead of the command, want only a few of the 30 that were waiting", ahead)
		}
	})
}

func TestAPoolWithNoSizeLeavesRoomBehindPgBouncer(t *testing.T) {
	t.Parallel()
	bouncer, err := server.StartBouncer(t.Context())
	hosttest.Must(t, err)
	t.Cleanup(bouncer.Stop)
	r := newRig(t, hosttest.InMemory(t), "sql", bouncer.To(server.NewDatabase(t)), 0).ready()
	r.runJobs(60, func(ctx context.Context, p *publisher.Publisher, _ int) error {
		time.Sleep(100 * time.Millisecond)
		return errors.Join(r.query(ctx, "SELECT 1"), p.Publish(ctx, noted{}))
	})
	r.Take("seen", 60)
	r.Log.Await("has no size", "SetMaxOpenConns")
}

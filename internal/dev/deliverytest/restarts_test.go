package deliverytest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

// manyReturns is more than the deaths after which a message is parked.
const manyReturns = 6

func TestATaskThatOutlastsEveryShutdownIsStillHandled(t *testing.T) {
	t.Parallel()
	for name, overdue := range map[string]func(gate) handler{
		"it heeds its context": func(gate) handler { return hang },
		"it ignores its context": func(g gate) handler {
			return func(ctx context.Context, it item) error { return g.wait(context.WithoutCancel(ctx), it) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, func(t *testing.T, r *rig) {
				s := manyWorkers.withShutdown(shortShutdown)
				r.declare(s)
				r.send(s, r.items.next(0))
				for range manyReturns {
					in := r.start(s, overdue(r.newGate()))
					r.awaitRuns(1, by(in))
					hosttest.Mentions(t, in.stop(), "shutdown timeout")
				}
				last := r.start(manyWorkers, succeed)
				r.awaitAll()
				r.expectAcknowledged(last)
				r.expectFirstAttemptsOnly()
			})
		})
	}
}

func TestTasksThatWereGivenBackStillRunTogether(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		const tasks = 32
		s := manyWorkers.withShutdown(shortShutdown)
		r.declare(s)
		r.send(s, r.items.spread(tasks, tasks)...)
		for range 4 {
			in := r.start(s, hang)
			r.awaitRuns(tasks, by(in))
			hosttest.Mentions(t, in.stop(), "shutdown timeout")
		}
		r.start(s, succeed)
		r.awaitAll()
	})
}

func TestAKeyThatRetriesThroughRestartsIsStillHandled(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		r.declare(partitioned)
		r.send(partitioned, r.items.spread(3, 1)...)
		for range manyReturns {
			in := r.start(partitioned, fail)
			r.awaitRuns(1, by(in))
			hosttest.Must(t, in.stop())
		}
		last := r.start(partitioned, succeed)
		r.awaitAll()
		r.expectAcknowledged(last)
		r.expectOrder()
		r.expectFirstAttemptsOnly()
	})
}

// bystander is a second listener on the work queue, which always succeeds.
type bystander struct {
	_    listener.Queue `queue:"work"`
	_    listener.Topic[event]
	runs *atomic.Int64
}

func (b *bystander) On(event) { b.runs.Add(1) }

func TestARestartDuringARetryInPlaceRepeatsNoHandlerThatSucceeded(t *testing.T) {
	forEach(t, map[string]service{"partition": partitioned, "ordered": ordered}, func(t *testing.T, r *rig, s service) {
		var runs atomic.Int64
		s = s.with(listener.OfFunc(func() *bystander { return &bystander{runs: &runs} }))
		r.declare(s)
		r.send(s, r.items.next(0))
		for range 2 {
			in := r.start(s, fail)
			r.awaitRuns(1, by(in))
			hosttest.Must(t, in.stop())
		}
		last := r.start(s, succeed)
		r.awaitAll()
		r.expectAcknowledged(last)
		hosttest.Equal(t, "runs of the handler that succeeded at once", runs.Load(), 1)
	})
}

func TestACleanRestartDropsNothingWithoutAcknowledgements(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		s, busy := manyWorkers, r.newGate()
		s.Queue.NoAck = true
		first := r.start(s, busy.wait)
		r.send(s, r.items.spread(100, 100)...)
		r.awaitRuns(32)
		// A stopping host goes on with what it has fetched for a second. Its workers stay busy for longer.
		time.AfterFunc(1500*time.Millisecond, busy.open)
		hosttest.Must(t, first.stop())

		last := r.start(s, succeed)
		r.awaitAll()
		r.expectAcknowledged(last)
		r.expectNoRepeats()
	})
}

package deliverytest

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
)

// keysFor returns over how many keys a test spreads its items. With one, all of them are in one order.
func keysFor(s service) int {
	if s.Queue.Partition == "" {
		return 1
	}
	return 4
}

func TestAKeyKeepsItsOrderThroughRestarts(t *testing.T) {
	forEach(t, map[string]service{"partition": partitioned, "one worker": oneWorker}, func(t *testing.T, r *rig, s service) {
		const restarts, share = 6, 1000
		r.declare(s)
		r.send(s, r.items.spread(2*restarts*share, keysFor(s))...)
		for range restarts {
			// It is stopped at full speed, with messages on their way. If the stop
			// comes late, it slows down, so that it leaves work for the next.
			shareDone := r.newGate()
			overtime := after(share*3/4, take(50*time.Millisecond))
			in := r.start(s, after(share, func(ctx context.Context, it item) error {
				shareDone.open()
				return overtime(ctx, it)
			}))
			r.await("the instance has done its share", func() bool { return shareDone.opensWithin(time.Second) || r.handled() == r.items.count })
			hosttest.Must(t, in.stop())
		}
		last := r.start(s, succeed)
		r.awaitAll()
		r.expectAcknowledged(last)
		r.expectOrder()
		r.expectNoRepeats()
	})
}

func TestAKeyKeepsItsOrderThroughAResetThatTheBrokerNoticesLate(t *testing.T) {
	const backlog = 2000 // more than a consumer fetches
	r := onRabbit(t)
	in := r.start(partitioned, succeed)
	r.send(partitioned, r.items.next(0))
	r.awaitAll()

	// The head of the queue is sent to a connection on which nothing arrives any more.
	in.proxy.Silence()
	r.send(partitioned, r.items.spread(backlog, 4)...)
	r.await("the broker has sent some", func() bool { return r.broker.waiting() < backlog })
	notice := in.proxy.CutClients()
	defer time.AfterFunc(3*time.Second, notice).Stop()
	r.awaitAll()
	r.expectOrder()
}

func TestAKeyKeepsItsOrderOverSeveralInstances(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		var instances []*instance
		for range 3 {
			instances = append(instances, r.start(partitioned, take(2*time.Millisecond)))
		}
		r.send(partitioned, r.items.spread(600, 4)...)
		reader := r.awaitRuns(100)[0].by
		for _, in := range instances {
			hosttest.Must(t, in.host.Health())
		}
		hosttest.Must(t, reader.stop())
		r.send(partitioned, r.items.spread(200, 4)...)
		r.awaitAll()
		r.expectOrder()
		r.expectNoRepeats()
	})
}

func TestOtherKeysGoOnBesideARetryingKeyThroughRestarts(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		const stuckKey, stuck = -1, 3
		r.declare(partitioned)
		for range stuck {
			r.send(partitioned, r.items.next(stuckKey))
		}
		for range 4 {
			in := r.start(partitioned, only(1, fail))
			r.awaitRuns(1, of(1), by(in))
			r.send(partitioned, r.items.spread(20, 4)...)
			r.awaitHandled(r.items.count - stuck)
			hosttest.Must(t, in.stop())
		}
		r.start(partitioned, succeed)
		r.awaitAll()
		r.expectOrder()
		r.expectNoRepeats()
	})
}

package deliverytest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// setAlarm makes the node block publishers, or take them again.
func setAlarm(t *testing.T, node *rabbittest.Node, on bool) {
	t.Helper()
	share := "0.6"
	if on {
		share = "0.0000001"
	}
	_, err := node.Ctl(t.Context(), "set_vm_memory_high_watermark", share)
	hosttest.Must(t, err)
}

// An alarm is for the whole node, so these take turns on one of their own.
func TestDuringAnAlarm(t *testing.T) {
	t.Parallel()
	node := rabbittest.New(t, rabbittest.Options{})

	t.Run("a stop keeps the place in a stream", func(t *testing.T) {
		const stuckKey, healthy = -1, 200
		r, s := newRabbitRig(t, node), partitioned
		s.Queue.Kind = stream.Queue.Kind
		busy := r.newGate()
		first := r.start(s, func(ctx context.Context, it item) error {
			if it.N == 1 {
				return errBroken
			}
			return busy.wait(ctx, it)
		})
		r.send(s, r.items.next(stuckKey), r.items.next(stuckKey))
		r.send(s, r.items.spread(healthy, 4)...)
		r.awaitRuns(2)
		setAlarm(t, node, true)
		r.await("the instance is blocked", func() bool { return first.host.Health() != nil })
		busy.open()
		r.awaitHandled(healthy)
		hosttest.Must(t, first.stop())
		setAlarm(t, node, false)

		r.start(s, succeed)
		r.send(s, r.items.spread(4, 4)...) // behind whatever would be repeated
		r.awaitAll()
		r.expectOrder()
		r.expectNoRepeats()
	})

	t.Run("starts that give up keep that place", func(t *testing.T) {
		setAlarm(t, node, false) // in case the test before has failed
		r := newRabbitRig(t, node)
		r.rabbit.setPolicy(`\.position$`, map[string]any{"delivery-limit": 2})
		first := r.start(stream, succeed)
		r.send(stream, r.items.spread(10, 1)...)
		r.awaitAll()
		hosttest.Must(t, first.stop())
		setAlarm(t, node, true)
		for range 4 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			hosttest.Mentions(t, r.create(stream, succeed).host.StartListening(ctx), "deadline")
			cancel()
		}
		setAlarm(t, node, false)

		r.start(stream, succeed)
		r.send(stream, r.items.next(0))
		r.awaitAll()
		r.expectNoRepeats()
	})

	// failInAlarm has a first attempt fail just after an alarm has begun, of which its instance knows nothing yet.
	failInAlarm := func(r *rig, s service) *instance {
		s.Queue.Retry = []time.Duration{50 * time.Millisecond}
		busy, failed := r.newGate(), r.newGate()
		in := r.start(s, failed.untilOpen(func(ctx context.Context, it item) error {
			defer failed.open()
			return errors.Join(busy.wait(ctx, it), errBroken)
		}))
		r.send(s, r.items.next(0))
		r.awaitRuns(1)
		setAlarm(r.t, node, true)
		busy.open()
		r.await("the instance is blocked", func() bool { return in.host.Health() != nil })
		return in
	}

	t.Run("a stop that may double a retry says so", func(t *testing.T) {
		setAlarm(t, node, false)
		hosttest.Mentions(t, failInAlarm(newRabbitRig(t, node), manyWorkers).stop(), "may come twice")
	})

	t.Run("a retry is stored once", func(t *testing.T) {
		setAlarm(t, node, false)
		r, s := newRabbitRig(t, node), manyWorkers
		s.Publish = 4 * time.Second
		in := failInAlarm(r, s)
		time.Sleep(s.Publish) // the alarm outlasts the timeout
		setAlarm(t, node, false)
		r.awaitAll()
		time.Sleep(time.Second) // for a second copy
		r.expectAcknowledged(in)
		r.expectNoRepeats()
	})

	t.Run("a renewal is stored once", func(t *testing.T) {
		setAlarm(t, node, false)
		r := newRabbitRig(t, node)
		r.declare(manyWorkers)
		r.send(manyWorkers, r.items.next(0))
		r.rabbit.borrow()()
		giveBack := r.rabbit.borrow()
		in := r.start(manyWorkers, succeed)
		setAlarm(t, node, true)
		giveBack() // for the second time, which makes it due for renewal
		r.await("the instance is blocked", func() bool { return in.host.Health() != nil })
		setAlarm(t, node, false)
		r.awaitAll()
		time.Sleep(time.Second) // for a second copy
		r.expectAcknowledged(in)
		r.expectNoRepeats()
	})

	t.Run("a stop is no death", func(t *testing.T) {
		setAlarm(t, node, false)
		r, s := newRabbitRig(t, node), manyWorkers.withShutdown(shortShutdown)
		r.declare(s)
		r.send(s, r.items.next(0))
		// Each child has its own temporary folder, like instances on different machines.
		for stop := range 3 {
			in := r.startChild(s, hang)
			r.awaitRuns(1, by(in))
			setAlarm(t, node, stop > 0) // a first delivery has no mark
			_ = in.stop()               // it names the handler that it had to cancel
			setAlarm(t, node, false)
		}
		r.start(s, succeed)
		r.awaitAll()
		r.expectNoSuspect()
	})
}

package deliverytest

import (
	"context"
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
func TestAStopDuringAnAlarm(t *testing.T) {
	t.Parallel()
	node := rabbittest.New(t, rabbittest.Options{})

	t.Run("keeps the place in a stream", func(t *testing.T) {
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

	t.Run("keeps that place through starts that give up", func(t *testing.T) {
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

	t.Run("is no death", func(t *testing.T) {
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

package deliverytest

import (
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestAPartitionedStreamRepeatsNothingAfterARestartDuringARetry(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		const stuckKey, healthy = -1, 500
		s := partitioned
		s.Queue.Kind = bus.Stream
		first := r.start(s, only(1, fail))
		r.send(s, r.items.next(stuckKey), r.items.next(stuckKey))
		r.send(s, r.items.spread(healthy, 4)...)
		r.awaitHandled(healthy)
		hosttest.Must(t, first.stop())

		r.start(s, succeed)
		r.send(s, r.items.spread(4, 4)...) // behind whatever would be repeated
		r.awaitAll()
		r.expectOrder()
		r.expectNoRepeats()
	})
}

func TestAStandbyWithListenFromGoesOnFromTheSavedPlace(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		for range 2 {
			r.start(stream.listeningFrom(time.Now().Add(-time.Hour)), succeed)
		}
		r.send(stream, r.items.spread(20, 1)...)
		r.awaitAll()
		hosttest.Must(t, r.find()[0].by.stop())

		r.send(stream, r.items.next(0))
		r.awaitAll()
		r.expectNoRepeats()
	})
}

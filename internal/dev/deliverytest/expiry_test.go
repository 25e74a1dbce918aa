package deliverytest

import (
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
)

// missEvents runs an instance with a queue of its own, and sends events once that has expired in an outage.
func missEvents(r *rig, replay bool) service {
	r.t.Helper()
	s := service{Queue: hostbuilder.Queue{PerInstance: true}, Replay: replay}
	in := r.start(s, succeed)
	r.send(s, r.items.next(0))
	r.awaitAll()
	own := r.find()[0].queue
	r.await("the instance has its queue", func() bool { return r.broker.has(own) })

	in.disconnect()
	r.await("the instance's queue expires", func() bool { return !r.broker.has(own) })
	r.send(s, r.items.spread(10, 1)...)
	in.reconnect()
	return s
}

func TestAnInstanceWhoseQueueExpiredCatchesUpFromTheAuditLog(t *testing.T) {
	onEachBus(t, func(_ *testing.T, r *rig) {
		s := missEvents(r, true)
		r.awaitAll()
		r.send(s, r.items.next(0))
		r.awaitAll()
		r.expectOrder()
	})
}

func TestAnInstanceWhoseQueueExpiredSaysThatItMissedEvents(t *testing.T) {
	onEachBus(t, func(_ *testing.T, r *rig) {
		s := missEvents(r, false)
		r.log.Await("level=ERROR", "missed")
		r.send(s, r.items.next(0))
		r.awaitHandled(2)
	})
}

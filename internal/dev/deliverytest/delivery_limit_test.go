package deliverytest

import (
	"testing"
	"time"
)

// The broker counts each return of a message, and deletes it past the policy's limit.
func TestADeliveryLimitLosesNothing(t *testing.T) {
	t.Parallel()
	const backlog = 300
	slow := take(250 * time.Millisecond)
	fourWorkers := manyWorkers
	fourWorkers.Queue.Concurrency = 4

	for name, tc := range map[string]struct {
		service
		// holdUp keeps the same messages in hand, so that they are returned every time.
		holdUp     handler
		keepsOrder bool
	}{
		"many workers": {fourWorkers.withPrefetch(backlog), slow, false},
		"one worker":   {oneWorker.withPrefetch(backlog), slow, false},
		"partition":    {partitioned, only(1, fail), true},
		"ordered":      {ordered, only(1, fail), true},
	} {
		for _, fault := range []string{"restarts", "resets"} {
			t.Run(name+"/"+fault, func(t *testing.T) {
				r := onRabbit(t)
				r.rabbit.setPolicy(`^(?!.*\.error$)`, map[string]any{"delivery-limit": 5})
				s := tc.withShutdown(2 * time.Second) // a busy machine makes some stops overdue, which loses nothing either
				r.declare(s)
				r.send(s, r.items.spread(backlog, keysFor(s))...)

				in, runs := r.start(s, tc.holdUp), 0
				for range 12 {
					r.await("the work goes on", func() bool { return len(r.find()) > runs || r.handled() == backlog })
					if fault == "restarts" {
						_ = in.stop()
						runs = len(r.find())
						in = r.start(s, tc.holdUp)
					} else {
						in.disconnect()
						runs = len(r.find())
						in.reconnect()
					}
				}
				_ = in.stop()
				r.start(s, succeed)
				if r.awaitAll(); tc.keepsOrder {
					r.expectOrder()
				}
			})
		}
	}
}

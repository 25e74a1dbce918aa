package deliverytest

import (
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// warmUp is how many quick, small messages it takes for a consumer to fetch far ahead.
const warmUp = 5000

func TestLargeBodiesStayWithinTheBound(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		service
		small int
	}{
		"on a queue, after many small ones": {oneWorker, warmUp},
		"on a stream":                       {stream, 1},
	} {
		// These run one by one, since each keeps a core busy.
		t.Run(name, func(t *testing.T) {
			r := newRabbitRig(t, rabbittest.Shared(t))
			r.declare(tc.service)
			r.send(tc.service, r.items.spread(tc.small, 1)...)
			busy := r.newGate()
			in := r.startChild(tc.service, after(tc.small, busy.wait))
			r.awaitAll()

			r.send(tc.service, large(r.items.spread(pastHeapLimit, 1))...)
			in.awaitSteadyHeap()
			busy.open()
			r.awaitAll()
			in.expectBoundedHeap()
		})
	}
}

func TestASecondInstanceGetsAShareOnceTheWorkTurnsSlow(t *testing.T) {
	twoWorkers := manyWorkers
	twoWorkers.Queue.Concurrency = 2
	forEach(t, map[string]service{"one worker": oneWorker, "two workers": twoWorkers}, func(t *testing.T, r *rig, s service) {
		const slowItems = 400
		r.declare(s)
		r.send(s, r.items.spread(warmUp, 1)...)
		hurry := r.newGate()
		r.start(s, after(warmUp, hurry.untilOpen(take(500*time.Millisecond))))
		r.awaitAll()
		r.send(s, r.items.spread(slowItems, 1)...)
		r.awaitHandled(warmUp + 1)

		second := r.start(s, succeed)
		r.await("the second instance has had a share", func() bool { return len(r.find(by(second))) >= slowItems/4 })
		hurry.open()
		r.awaitAll()
		r.expectNoRepeats()
	})
}

func TestReturnedMessagesShareTheirMarksOnADistantBroker(t *testing.T) {
	const backlog = 1000
	r, s := onRabbit(t), manyWorkers
	s.Queue.Concurrency = 2
	r.declare(s)
	r.send(s, r.items.spread(backlog, 1)...)
	first := r.start(s.withPrefetch(backlog).withShutdown(shortShutdown), hang)
	r.await("the instance has every message", func() bool { return r.broker.waiting() == 0 })
	stopOverdue(first)

	distant := r.create(s, succeed)
	distant.proxy.Delay(10 * time.Millisecond)
	hosttest.Must(t, distant.host.StartListening(t.Context()))
	r.awaitAll()
	// An acknowledgement takes 21 bytes, and a write of marks over 1,000.
	if each := distant.proxy.Sent() / backlog; each > 300 {
		t.Errorf("the instance sent %d bytes for each message, as if it marked them one by one", each)
	}
}

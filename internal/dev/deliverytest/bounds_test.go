package deliverytest

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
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

// slowMarks is a bus on which a write of marks takes as long as on a distant broker.
type slowMarks struct {
	bus.Bus
	writes atomic.Int32
}

func (b *slowMarks) Compact(ctx context.Context, queue string, entry []byte, merge func([][]byte) []byte) error {
	b.writes.Add(1)
	time.Sleep(300 * time.Millisecond)
	return b.Bus.Compact(ctx, queue, entry, merge)
}

func TestReturnedMessagesShareTheirMarksOnADistantBroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog = 1000
		r, s := newMemoryRig(t), manyWorkers
		s.Queue.Concurrency = 2
		first := r.start(s.withPrefetch(backlog), hang)
		r.send(s, r.items.spread(backlog, 1)...)
		r.awaitRuns(2)
		hosttest.Mentions(t, first.stop(), "shutdown timeout")

		distant := &slowMarks{Bus: r.memory.Bus}
		h, err := s.builder(r.record(nil, succeed)).WithBus(distant).WithLogger(r.log.Logger).Start()
		hosttest.Must(t, err)
		r.awaitAll()
		hosttest.Must(t, h.Close())
		if n := distant.writes.Load(); n > backlog/10 {
			t.Errorf("%d returned messages took %d writes of marks", backlog, n)
		}
	})
}

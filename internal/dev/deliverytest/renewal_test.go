package deliverytest

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
)

func TestAFullQueueDrainsThoughItRefusesRenewedCopies(t *testing.T) {
	const limit = 50
	r, s := onRabbit(t), manyWorkers.withShutdown(shortShutdown)
	s.Queue.Concurrency = 4
	r.rabbit.setPolicy(`^work$`, map[string]any{"max-length": limit, "overflow": "reject-publish"})
	r.declare(s)
	sent := 0
	for sender := r.publisher(); sender.Publish(t.Context(), task{item: r.items.next(0)}) == nil; sent++ {
		if sent > 2*limit {
			t.Fatal("the queue never became full")
		}
	}
	for range 2 {
		in := r.start(s.withPrefetch(limit/2), hang)
		r.awaitRuns(s.Queue.Concurrency, by(in))
		_ = in.stop() // it names the handlers that it had to cancel
	}
	r.start(s, succeed)
	r.awaitHandled(sent)
}

func TestAFullQueueUnderADeliveryLimitLosesNothing(t *testing.T) {
	r, s := onRabbit(t), manyWorkers.withShutdown(shortShutdown)
	s.Queue.Concurrency = 32
	r.declare(s)
	r.send(s, r.items.spread(100, 100)...)
	r.rabbit.setPolicy(`^(?!.*\.error$)`, map[string]any{"delivery-limit": 5, "max-length": 10, "overflow": "reject-publish"})
	for range 12 {
		in := r.start(s, hang)
		r.awaitRuns(s.Queue.Concurrency, by(in))
		_ = in.stop() // it names the handlers that it had to cancel
	}
	r.start(s, succeed)
	r.awaitAll()
}

func TestAHostStartsThoughItsMarksQueueIsFull(t *testing.T) {
	r := onRabbit(t)
	r.declare(manyWorkers)
	r.rabbit.fill(workQueue + ".marks")
	r.start(manyWorkers, succeed)
	r.await("the entries are merged", func() bool { return r.rabbit.inspect(workQueue+".marks").Messages == 1 })
}

func TestALoneReaderSharesWhatItHasGatheredBeyondItsPrefetch(t *testing.T) {
	const tasks = 32
	r, s := onRabbit(t), manyWorkers.withShutdown(shortShutdown)
	r.declare(s)
	r.send(s, r.items.spread(tasks, tasks)...)
	first := r.start(s, hang)
	r.awaitRuns(tasks)
	hosttest.Mentions(t, first.stop(), "shutdown timeout")

	s.Queue.Concurrency, s.Queue.Prefetch = 1, 1
	r.awaitRuns(1, by(r.start(s, hang)))
	r.start(s, succeed)
	r.awaitHandled(tasks - 2) // the first instance may have fetched one more
}

func TestAnInterruptedRenewalLosesNothingAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	const backlog = 20
	for name, interrupt := range map[string]func(*instance){
		"stop":  func(*instance) {},
		"reset": (*instance).disconnect,
	} {
		t.Run(name, func(t *testing.T) {
			r, s := onRabbit(t), partitioned.withPrefetch(backlog)
			r.rabbit.setPolicy(`^(?!.*\.error$)`, map[string]any{"delivery-limit": 5})
			r.declare(s)
			r.send(s, large(r.items.spread(backlog, 1))...)
			takeAll := func() *instance {
				in := r.start(s, fail)
				r.awaitRuns(1, by(in))
				r.await("the instance has every message", func() bool { return r.broker.waiting() == 0 })
				return in
			}
			// With so much on its way, a stop may give up waiting for its channel to close, and say so.
			_ = takeAll().stop()
			reader := takeAll()

			renewing := r.create(s, fail)
			renewing.proxy.Delay(20 * time.Millisecond)
			hosttest.Must(t, renewing.host.StartListening(t.Context()))
			_ = reader.stop()
			r.await("the first copies are on their way", func() bool { return renewing.proxy.Sent() > 4<<20 })
			interrupt(renewing)
			_ = renewing.stop()

			last := r.start(s, succeed)
			r.awaitAll()
			r.expectAcknowledged(last)
			r.expectOrder()
			r.expectNoRepeats()
		})
	}
}

func TestRenewalKeepsMessagesThatShareAnIDAndABody(t *testing.T) {
	r, it := onRabbit(t), item{N: 1}
	r.declare(partitioned)
	for _, correlation := range []string{"paid", "shipped"} {
		sameID := publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
			msgs[0].ID, msgs[0].CorrelationID = "7", correlation
			return next(ctx)
		})
		hosttest.Must(t, r.publisher(sameID).Publish(t.Context(), event{item: it}))
	}
	for range 3 {
		in := r.start(partitioned, fail)
		r.awaitRuns(1, by(in))
		r.await("the instance has both", func() bool { return r.broker.waiting() == 0 })
		hosttest.Must(t, in.stop())
	}
	r.start(partitioned, succeed)
	r.await("both are handled", func() bool { return r.succeeded(it.N) == 2 })
}

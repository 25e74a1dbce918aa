package deliverytest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// newTask is known only to the newer version of a service.
type newTask struct {
	publisher.DomainTask `queue:"work"`
	item
}

type newTaskListener struct {
	_      listener.Task[newTask]
	Handle handler `inject:""`
}

func (l *newTaskListener) Do(ctx context.Context, t newTask) error { return l.Handle(ctx, t.item) }

// versions returns two versions of a task service, with retries enough for the newer one to start.
func versions(s service) (older, newer service) {
	s.Tasks, s.Queue.Retry = true, slices.Repeat([]time.Duration{time.Second}, 20)
	return s, s.with(listener.Of[newTaskListener]())
}

func TestAnUnknownTaskWithAReplyAddressWaitsForANewerInstance(t *testing.T) {
	onEachBus(t, func(t *testing.T, r *rig) {
		s := manyWorkers
		s.Queue.Concurrency = 1
		older, newer := versions(s)
		old := r.start(older, succeed)
		withReplyAddress := publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
			msgs[0].ReplyTo = "replies"
			return next(ctx)
		})
		hosttest.Must(t, r.publisher(withReplyAddress).Publish(t.Context(), newTask{item: r.items.next(0)}))
		r.passProbe()
		hosttest.Must(t, old.stop())

		r.start(newer, succeed)
		r.awaitAll()
	})
}

func TestAReaderLetsANewerStandbyHaveAnUnknownTask(t *testing.T) {
	forEach(t, map[string]service{"partition": partitioned, "ordered": ordered}, func(t *testing.T, r *rig, s service) {
		older, newer := versions(s)
		r.start(older, succeed)
		r.send(older, r.items.next(0))
		r.awaitAll()
		r.start(newer, succeed)

		// Of two in a row, one reaches the older instance even where instances take turns.
		for range 2 {
			hosttest.Must(t, r.publisher().Publish(t.Context(), newTask{item: r.items.next(0)}))
		}
		r.send(older, r.items.next(0))
		r.awaitAll()
		r.expectOrder()
	})
}

func TestOtherKeysGoOnBesideAnUnknownTaskAndALongJob(t *testing.T) {
	const others = 20
	onEachBus(t, func(t *testing.T, r *rig) {
		older, _ := versions(partitioned.withShutdown(shortShutdown))
		r.start(older, only(1, hang))
		r.send(older, r.items.next(others))
		r.awaitRuns(1)
		hosttest.Must(t, r.publisher().Publish(t.Context(), newTask{item: r.items.next(others + 1)}))
		r.send(older, r.items.spread(others, others)...)
		r.awaitHandled(others)
	})
}

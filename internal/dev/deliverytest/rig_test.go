package deliverytest

import (
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// rig is an empty broker for one test, with a sender and a journal.
type rig struct {
	*journal
	t      *testing.T
	log    *hosttest.Log
	items  items
	broker broker
	sender bus.Bus

	// Of these two, one is set. It is the same as broker.
	memory *memoryBroker
	rabbit *rabbitBroker

	parkedOnPurpose int
	// patience bounds each wait for something that is bound to happen.
	patience time.Duration
}

// onEachBus runs test on the test bus and on RabbitMQ, in parallel with other tests.
func onEachBus(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	t.Run("testbus", func(t *testing.T) {
		t.Parallel()
		test(t, newMemoryRig(t))
	})
	t.Run("rabbitmq", func(t *testing.T) { test(t, onRabbit(t)) })
}

// forEach runs test for each of the named services, on each bus.
func forEach(t *testing.T, services map[string]service, test func(*testing.T, *rig, service)) {
	t.Parallel()
	for name, s := range services {
		t.Run(name, func(t *testing.T) {
			onEachBus(t, func(t *testing.T, r *rig) { test(t, r, s) })
		})
	}
}

// onRabbit makes the test parallel, and gives it a vhost on the shared node.
func onRabbit(t *testing.T) *rig {
	t.Parallel()
	return newRabbitRig(t, rabbittest.Shared(t))
}

func newRig(t *testing.T) *rig {
	return &rig{journal: newJournal(), t: t, log: hosttest.NewLog(t), items: items{last: map[int]int{}}, patience: 90 * time.Second}
}

func newMemoryRig(t *testing.T) *rig {
	r := newRig(t)
	r.memory = &memoryBroker{testbus.New(testbus.WithSettings(bus.Settings{TemporaryExpiry: temporaryExpiry}))}
	r.broker, r.sender = r.memory, r.memory.Bus
	return r
}

func newRabbitRig(t *testing.T, node *rabbittest.Node) *rig {
	r := newRig(t)
	r.rabbit = newRabbitBroker(t, node)
	sender, err := hostbuilder.New().WithURL(r.rabbit.url).WithLogger(r.log.Logger).Connect(t.Context())
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = sender.Close() })
	r.broker, r.sender = r.rabbit, sender
	return r
}

// declare makes the service's queues, so that a backlog can wait for its first instance.
func (r *rig) declare(s service) {
	r.t.Helper()
	in := r.create(s, succeed)
	hosttest.Must(r.t, in.host.RegisterListeners(r.t.Context()))
	hosttest.Must(r.t, in.stop())
}

// send publishes items as the messages that s takes. No instance's outage affects it.
func (r *rig) send(s service, items ...item) {
	r.t.Helper()
	perPublish := 500
	if items[0].Padding != "" {
		perPublish = 4
	}
	for some := range slices.Chunk(items, perPublish) {
		msgs := make([]publisher.Message, len(some))
		for i, it := range some {
			if msgs[i] = (event{item: it}); s.Tasks {
				msgs[i] = task{item: it}
			}
		}
		hosttest.Must(r.t, r.publisher().Publish(r.t.Context(), msgs...))
	}
}

func (r *rig) publisher(opts ...publisher.Option) *publisher.Publisher {
	p := publisher.New(r.sender).With(opts...)
	if r.memory != nil {
		return p.With(publisher.Use(r.memory.dispatch))
	}
	return p
}

package combination

import (
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// queueType is one way to set up the service's queue.
type queueType struct {
	name     string
	listener service.Listener
	// settings with no Kind get quorum or classic from the draw.
	settings hostbuilder.Queue
}

const manyWorkers = 8

var queueTypes = []queueType{
	{"one-worker", service.Single, hostbuilder.Queue{}},
	{"many-workers", service.Single, hostbuilder.Queue{Concurrency: manyWorkers}},
	{"partition", service.Single, hostbuilder.Queue{Concurrency: manyWorkers, Partition: "Key"}},
	{"ordered", service.Single, hostbuilder.Queue{Ordered: true}},
	{"batch", service.Batch, hostbuilder.Queue{Batch: 8}},
	{"chain", service.Chain, hostbuilder.Queue{Concurrency: manyWorkers}},
	{"stream", service.Single, hostbuilder.Queue{Kind: bus.Stream}},
	{"partitioned-stream", service.Single, hostbuilder.Queue{Kind: bus.Stream, Concurrency: manyWorkers, Partition: "Key"}},
	{"per-instance", service.Single, hostbuilder.Queue{Kind: bus.Classic, Concurrency: manyWorkers, PerInstance: true}},
	{"inbox", service.Inbox, hostbuilder.Queue{Concurrency: manyWorkers}},
	{"partitioned-inbox", service.Inbox, hostbuilder.Queue{Concurrency: manyWorkers, Partition: "Key"}},
}

func queueTypeNamed(name string) queueType {
	return queueTypes[slices.IndexFunc(queueTypes, func(q queueType) bool { return q.name == name })]
}

// setup is all about a service that stays the same while it is disturbed.
type setup struct {
	queueType
	prefix        string
	deliveryLimit bool
	instances     int
	schedules     bool // jobs schedule and cancel reminders, and a cron job ticks
	timeouts      bool
}

// newSetup gives the queue two retries. The second delay is long enough for a fault to strike in it.
func newSetup(q queueType, kind bus.QueueKind, instances int) setup {
	if q.settings.Kind == "" {
		q.settings.Kind = kind
	}
	q.settings.Retry = []time.Duration{50 * time.Millisecond, time.Second}
	return setup{queueType: q, instances: instances}
}

func (s setup) attempts() int { return len(s.settings.Retry) + 1 }

func (s setup) workers() int { return max(s.settings.Concurrency, 1) }

func (s setup) hasInbox() bool { return s.listener == service.Inbox }

// handlersAtOnce is how many handlers one instance runs. The inbox leaves two of the pool's connections free.
func (s setup) handlersAtOnce() int {
	if s.hasInbox() {
		return min(s.workers(), service.PoolSize-2)
	}
	return s.workers()
}

// onBroker returns the full name of the service's queue, or with a suffix that of a side queue.
func (s setup) onBroker(suffix string) string {
	if s.prefix == "" {
		return service.QueueName + suffix
	}
	return s.prefix + "." + service.QueueName + suffix
}

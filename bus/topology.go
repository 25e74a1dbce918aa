package bus

import "time"

// Topology is a set of exchanges and queues, as plain data.
type Topology struct {
	Exchanges []Exchange
	// Queues are declared in order, so a delay queue follows its target.
	Queues []Queue
}

// Queue returns the queue with the given name.
func (t Topology) Queue(name string) (Queue, bool) {
	for _, q := range t.Queues {
		if q.Name == name {
			return q, true
		}
	}
	return Queue{}, false
}

// Exchange routes messages to the queues that are bound to it.
type Exchange struct {
	Name string
	Kind ExchangeKind
	// Transient lets the broker forget it when it restarts, as some other frameworks do.
	Transient bool
	// AutoDelete lets the broker delete it once its last binding has gone.
	AutoDelete bool `json:",omitempty"`
}

// AuditLog names the stream that records the exchange's events.
func (e Exchange) AuditLog() string { return e.Name + ".audit" }

// ExchangeKind says how an exchange compares a routing key with a binding.
type ExchangeKind string

// The kinds of exchange.
const (
	Topic  ExchangeKind = "topic"  // by words, with the wildcards * and #
	Direct ExchangeKind = "direct" // the whole key must be equal
	Fanout ExchangeKind = "fanout" // every binding matches
)

// Queue stores messages. Unless it is temporary, it is durable and never drops one.
type Queue struct {
	Name string
	Kind QueueKind
	// Bindings are added to those that the queue already has.
	Bindings []Binding

	// Delay, if set, makes this a delay queue: each message waits that long,
	// a whole number of milliseconds, and then goes to the queue Target.
	Delay  time.Duration
	Target string

	// Commands says that the queue takes commands and nothing else. It is for
	// wrappers round a bus; a driver ignores it.
	Commands bool
	// AutoDelete makes a classic queue that is not durable and goes with its
	// last consumer, as some other frameworks declare them.
	AutoDelete bool
	// Existing says that someone else declares the queue. Declaring it only
	// checks that it is there, and fails with [ErrNoRoute] if not.
	Existing bool

	// AckTimeout, if set, is how long a delivery may have to stay unsettled. A new
	// queue is declared to allow that. One that exists is accepted as it is.
	AckTimeout time.Duration `json:",omitempty"`

	// Retention bounds what a stream keeps.
	Retention Retention
	// Position names another queue of the topology, an ordered quorum one, in
	// which a stream's readers keep their place. It is also their Lock.
	Position string

	// Temporary makes a classic queue that goes, with its messages, once it has
	// had no consumer for Settings.TemporaryExpiry.
	Temporary bool
	// Private makes a temporary queue go as soon as its consumer is closed.
	Private bool

	// Ordered gives all messages to one consumer, one at a time, whatever its
	// prefetch. The others stand by, in good health. One of them takes over once
	// that consumer has gone and what it had in hand is settled or returned.
	Ordered bool

	// Lock names another queue of the topology, an ordered quorum one. Only the
	// consumer that holds it reads this queue, and the others stand by in good
	// health. Unlike Ordered, it is no argument of this queue on the broker.
	Lock string `json:",omitempty"`

	// Front names another queue of the topology, whose messages count as this
	// queue's first, and arrive through its consumers. A driver may move messages
	// that have come back there. Descriptions store it under its first name.
	Front string `json:"Quarantine"`

	// Marks names another queue of the topology, an ordered quorum one, that
	// this queue's readers pass to [Bus.Compact]. A driver only carries it.
	Marks string `json:",omitempty"`
}

// DefaultAckTimeout is RabbitMQ's. A broker names its own only once that has passed.
const DefaultAckTimeout = 30 * time.Minute

// Linked returns the fields that name other queues, for code that renames queues.
func (q *Queue) Linked() []*string {
	return []*string{&q.Target, &q.Position, &q.Lock, &q.Front, &q.Marks}
}

// QueueKind is a RabbitMQ queue type.
type QueueKind string

// The kinds of queue.
const (
	Quorum  QueueKind = "quorum"
	Classic QueueKind = "classic"
	// Stream keeps its messages after they are read. See [Subscription].
	Stream QueueKind = "stream"
)

// Retention says when a stream may forget its oldest messages: once they are
// MaxAge old, in whole seconds, or once it holds more than MaxBytes.
type Retention struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// Binding subscribes a queue to the keys that match Pattern on an exchange.
type Binding struct {
	Exchange string
	Pattern  string
}

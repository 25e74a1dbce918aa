// Package routes turns listener types into plain data: which queues a service
// reads, how they are declared, and which method takes which message.
//
// Start with [Describe]. It makes no listener, calls no method and touches no
// broker.
package routes

import (
	"reflect"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
	"github.com/nijn/nijn/internal/sidequeue"
)

// Options are the settings that shape a service's queues.
type Options struct {
	Exchange  bus.Exchange
	QueueKind bus.QueueKind // the default for events, tasks and stored commands; "" is quorum
	Declared  Declared
	Codec     bus.Codec // the bus's own, if it has one
}

// Service is everything that one host listens to.
type Service struct {
	Listeners []*Listener
	Queues    []*Queue
	// Sends holds the message of each Sends marker, once.
	Sends []*contract.Type
	// Crons are the tasks that the service sends itself. Queue and Name tell them apart.
	Crons []Cron
	// Unconsumed is what was declared, and is in no queue's topology.
	Unconsumed bus.Topology
}

// Cron is a task that is sent, as its zero value, at each tick of an expression.
type Cron struct {
	Queue, Name string // where it goes, and its name on the wire
	Message     reflect.Type
	Expression  string
	Zone        string // "UTC" if none was given
	// Next returns the first tick that is later than after. It deals with daylight saving.
	Next func(after time.Time) time.Time
}

// Listener says how to make a value of one listener type.
type Listener struct {
	Name string       // such as "billing.Billing"; unique in the service
	Type reflect.Type // the struct
	// Constructor is invalid if there is none. It returns T or *T, perhaps
	// with an error, and is not variadic.
	Constructor reflect.Value
	Fields      []Field

	shape       shape.Type
	constructed bool
}

// Field is a field that is tagged inject.
type Field struct {
	Name  string
	Index []int // for FieldByIndex; it passes through no pointer
	Type  reflect.Type
	Named string // inject:"x" is fx's name:"x"
}

// Queue is one queue and the handlers that read it.
type Queue struct {
	Name string
	// Base is the name as the user wrote it. Name differs only for a queue per instance.
	Base string
	// Carries is Task for a queue with both tasks and commands.
	Carries contract.Kind
	// Batch, if set, is how many messages are gathered, for no longer than Wait.
	Batch       int
	Wait        time.Duration
	Partitioned bool // messages with the same key run in order
	// Returns names the queue to which a stream's retries come back, since the stream must not get them twice.
	Returns     string
	InPlace     bool // retries wait in the host, not in delay queues
	NoAck       bool // a message is acknowledged before it is handled, and never retried or parked
	Kind        bus.QueueKind
	Concurrency int
	Prefetch    int             // 0 is the driver's choice
	Ordered     bool            // one message at a time across instances, with retries in place
	Retry       []time.Duration // none if it carries only commands
	Rate        tags.Rate       // zero for none
	Breaker     tags.Breaker    // zero for none
	Handlers    []*Handler      // independent ones, by listener and then field, before chained ones, by step
	Topology    bus.Topology
}

// ErrorQueue names the queue in which q's failed messages are parked.
func (q *Queue) ErrorQueue() string { return sidequeue.Error(q.Base) }

// InOrder reports whether the order of q's messages shows in the order of their runs.
func (q *Queue) InOrder() bool { return q.Partitioned || q.Concurrency == 1 }

// PerInstance reports whether each process has a queue of its own.
func (q *Queue) PerInstance() bool { return q.Name != q.Base }

// Marks names the queue that records which returned messages each process has in hand, if q has one.
func (q *Queue) Marks() string { return q.Topology.Queues[0].Marks }

// RetryQueue names the queue in which q's messages wait out a delay.
func (q *Queue) RetryQueue(delay time.Duration) string {
	return sidequeue.Delay(q.Name, tags.Duration(delay).String())
}

// Handler is one method on one queue.
type Handler struct {
	// Name, such as "billing.Billing.OnOrderPlaced", is unique on its queue.
	// It travels with a retried message, so it has no commas and stays the
	// same from one deploy to the next.
	Name       string
	Listener   *Listener
	PerMessage bool
	Inbox      bool // it is tagged inbox:"true"
	Kind       contract.Kind
	// Timeout bounds each attempt: its own, or else its queue's. It is zero for none, and for a command.
	Timeout time.Duration
	// Step is its place in a chain, from 1; 0 is an independent handler.
	Step     int
	Continue bool   // the chain goes on after its failure
	Exchange string // an event handler's

	Message  reflect.Type // a struct, which is bus.Message if Raw
	Raw      bool
	Names    []string // none if Raw
	Patterns []string // those of Bindings
	// Bindings are what an event handler subscribes to. Those that were declared
	// for its queue may be on other exchanges than Exchange.
	Bindings []bus.Binding

	Method        reflect.Method // of *T
	TakesContext  bool
	TakesSlice    bool
	PartitionKey  []int  // for FieldByIndex on Message
	KeyGetter     string // if set, the key is what this method of that field returns
	ByPointer     bool
	ReturnsResult bool
	ReturnsError  bool
}

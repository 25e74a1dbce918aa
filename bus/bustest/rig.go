package bustest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
)

const (
	events     = "nijn" // the exchange of a bus with default settings
	marker     = "marker"
	fewWorkers = 4
)

// rig is one case's broker. Its methods end the case on a fault, so only the
// case's own goroutine calls them.
type rig struct {
	t      *testing.T
	ctx    context.Context
	rule   string
	dialer Dial
	prefix string
	bus    bus.Bus
}

func (r *rig) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%s\nrule: %s", fmt.Sprintf(format, args...), r.rule)
}

// is checks an error with [errors.Is]; a nil want asks for no error.
func (r *rig) is(what string, err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.fail("%s: got error %v, want %v", what, err, want)
	}
}

func (r *rig) ok(what string, err error) {
	r.t.Helper()
	r.is(what, err, nil)
}

func equal[T any](r *rig, what string, got, want T) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.fail("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func errorAs[E error](r *rig, what string, err error) E {
	r.t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		r.fail("%s: got error %v, want a %T", what, err, e)
	}
	return e
}

func receive[T any](r *rig, what string, ch <-chan T) (value T, open bool) {
	r.t.Helper()
	select {
	case value, open = <-ch:
	case <-r.ctx.Done():
		r.fail("waited in vain for %s", what)
	}
	return value, open
}

// full returns the broker's name for a logical one.
func (r *rig) full(name string) string {
	if r.prefix == "" {
		return name
	}
	return r.prefix + "." + name
}

// dial puts a prefix in s inside that of the run.
func (r *rig) dial(s bus.Settings) bus.Bus {
	s.Prefix = strings.TrimSuffix(r.full(s.Prefix), ".")
	b := r.dialer(s)
	r.t.Cleanup(func() {
		if err := b.Close(); err != nil {
			r.t.Errorf("Close: %v", err)
		}
	})
	return b
}

// connect comes first in most cases, so that a driver that cannot do without it
// fails only the cases about that.
func (r *rig) connect() {
	r.t.Helper()
	r.ok("Connect", r.bus.Connect(r.ctx))
}

func (r *rig) declare(queues ...bus.Queue) {
	r.t.Helper()
	r.connect()
	r.ok("Declare", r.bus.Declare(r.ctx, bus.Topology{Queues: queues}))
}

func (r *rig) publish(msgs ...bus.Message) {
	r.t.Helper()
	r.ok("Publish", r.bus.Publish(r.ctx, msgs...))
}

// consume reads the first of the queues, with a few workers.
func (r *rig) consume(queues ...bus.Queue) bus.Consumer {
	r.t.Helper()
	return r.subscribe(fewWorkers, 0, queues...)
}

func (r *rig) subscribe(workers, prefetch int, queues ...bus.Queue) bus.Consumer {
	r.t.Helper()
	r.connect()
	s := subscription(queues...)
	s.Workers, s.Prefetch = workers, prefetch
	c, err := r.bus.Consume(r.ctx, s)
	r.ok("Consume", err)
	return c
}

func (r *rig) close(c bus.Consumer) {
	r.t.Helper()
	r.ok("closing the consumer", c.Close(r.ctx))
}

// next returns a delivery and leaves it unsettled.
func (r *rig) next(c bus.Consumer) *bus.Delivery {
	r.t.Helper()
	d, open := receive(r, "a delivery", c.Deliveries())
	if !open {
		r.fail("Deliveries was closed while a message was due")
	}
	return d
}

// hold checks the ids of the next deliveries and leaves them unsettled.
func (r *rig) hold(c bus.Consumer, ids ...string) []*bus.Delivery {
	r.t.Helper()
	held := make([]*bus.Delivery, len(ids))
	for i, id := range ids {
		held[i] = r.next(c)
		equal(r, "the id of the next delivery", held[i].ID, id)
	}
	return held
}

// take acknowledges the next n deliveries and returns their ids.
func (r *rig) take(c bus.Consumer, n int) []string {
	r.t.Helper()
	var ids []string
	for range n {
		d := r.next(c)
		ids = append(ids, d.ID)
		d.Ack()
	}
	return ids
}

// rest acknowledges all that is in c's queue now, and returns the ids. A marker
// sent behind them shows where they end, with no need to wait and see.
func (r *rig) rest(c bus.Consumer, q bus.Queue) []string {
	r.t.Helper()
	r.publish(to(q, marker)...)
	var ids []string
	for {
		id := r.take(c, 1)[0]
		if id == marker {
			return ids
		}
		ids = append(ids, id)
	}
}

// holds checks, with a new consumer, that q has exactly these messages, in order.
func (r *rig) holds(q bus.Queue, ids ...string) {
	r.t.Helper()
	c := r.consume(q)
	got := r.take(c, len(ids))
	equal(r, "the messages in queue "+q.Name, append(got, r.rest(c, q)...), ids)
}

// drain acknowledges deliveries until their channel closes, and returns the ids.
func (r *rig) drain(c bus.Consumer) []string {
	r.t.Helper()
	var ids []string
	for {
		d, open := receive(r, "Deliveries to be closed", c.Deliveries())
		if !open {
			return ids
		}
		ids = append(ids, d.ID)
		d.Ack()
	}
}

func subscription(queues ...bus.Queue) bus.Subscription {
	return bus.Subscription{Queue: queues[0].Name, Topology: bus.Topology{Queues: queues}, Workers: fewWorkers}
}

// classic returns a queue that is bound to the bus's exchange by the patterns.
func classic(name string, patterns ...string) bus.Queue {
	q := bus.Queue{Name: name, Kind: bus.Classic}
	for _, pattern := range patterns {
		q.Bindings = append(q.Bindings, bus.Binding{Exchange: events, Pattern: pattern})
	}
	return q
}

func quorum(name string, patterns ...string) bus.Queue {
	q := classic(name, patterns...)
	q.Kind = bus.Quorum
	return q
}

// to returns messages that go straight to q.
func to(q bus.Queue, ids ...string) []bus.Message {
	msgs := make([]bus.Message, len(ids))
	for i, id := range ids {
		msgs[i] = bus.Message{RoutingKey: q.Name, ID: id}
	}
	return msgs
}

// event returns a message for the bus's exchange, with its key as its id.
func event(key string) bus.Message { return bus.Message{Exchange: events, RoutingKey: key, ID: key} }

// numbers returns n ids that sort in the order they are in.
func numbers(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = strconv.Itoa(10_000 + i)
	}
	return ids
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

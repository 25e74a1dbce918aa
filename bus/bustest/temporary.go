package bustest

import (
	"errors"
	"time"

	"github.com/nijn/nijn/bus"
)

var temporaryPromises = []promise{
	{"Temporary", "a temporary queue outlives its consumer, with its messages", func(r *rig) {
		q := temporary(classic("q", "a"))
		r.close(r.consume(q))
		r.publish(event("a"))
		r.holds(q, "a")
		want := bus.ConflictError{Kind: "queue", Name: q.Name, Argument: "x-expires", Have: "60000", Want: "none"}
		r.conflicts("Declare", r.bus.Declare(r.ctx, subscription(classic("q")).Topology), want)
	}},
	{"TemporaryExpires", "a temporary queue goes, with its messages, once it has had no consumer for TemporaryExpiry", func(r *rig) {
		r.bus = r.dial(bus.Settings{TemporaryExpiry: time.Second})
		used, left, unused := temporary(classic("used")), temporary(classic("left", "a")), temporary(classic("unused", "a"))
		c := r.consume(used)
		r.close(r.consume(left))
		r.declare(unused)
		r.awaitUnrouted(event("a"))
		r.holds(left)
		equal(r, "the messages of the queue in use", r.rest(c, used), nil)
	}},
	{"Private", "a private queue goes as soon as its consumer is closed, or its bus is", func(r *rig) {
		q, other := temporary(classic("q", "a")), r.dial(bus.Settings{})
		q.Private = true
		r.declare(q)
		first := r.consume(q)
		r.publish(event("a"))
		r.hold(first, "a")
		r.close(first)
		r.is("Publish after the consumer's Close", r.bus.Publish(r.ctx, event("a")), bus.ErrNoRoute)

		second := r.consume(q)
		r.close(first)
		equal(r, "the messages of the new queue", r.rest(second, q), nil)
		r.ok("Close", r.bus.Close())
		r.is("Publish after the bus's Close", other.Publish(r.ctx, to(q, "1")...), bus.ErrNoRoute)
	}},
}

func temporary(q bus.Queue) bus.Queue {
	q.Temporary = true
	return q
}

// awaitUnrouted polls, since a broker tells nobody that a queue has expired.
func (r *rig) awaitUnrouted(m bus.Message) {
	r.t.Helper()
	tick := time.NewTicker(moment)
	defer tick.Stop()
	for {
		err := r.bus.Publish(r.ctx, m)
		if errors.Is(err, bus.ErrNoRoute) {
			return
		}
		// A queue that goes while it has the message refuses it.
		if !errors.Is(err, bus.ErrRefused) {
			r.ok("Publish", err)
		}
		receive(r, "the queues to expire", tick.C)
	}
}

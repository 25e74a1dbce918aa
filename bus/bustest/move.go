package bustest

import (
	"time"

	"github.com/nijn/nijn/bus"
)

var movePromises = []promise{
	{"Move", "Move stores Forward of the delivery in the other queue and removes the original; Close completes it", func(r *rig) {
		q, parked := quorum("q", "a"), quorum("q.error")
		c, m := r.consume(q, parked), fullMessage("a")
		add := bus.Headers{bus.HeaderError: "why", "dropped": nil}
		want, err := m.Forward(parked.Name, add)
		r.ok("Forward", err)
		r.publish(m)
		r.ok("Move", r.next(c).Move(parked.Name, add))
		r.close(c)
		r.holds(q)
		c = r.consume(parked)
		r.same(r.next(c).Message, want)
		equal(r, "further copies", r.rest(c, parked), nil)
	}},
	{"MoveMany", "each moved delivery is stored once, and makes room for the next", func(r *rig) {
		q, other, ids := classic("q"), classic("other"), numbers(100)
		c := r.subscribe(1, 10, q, other)
		r.publish(to(q, ids...)...)
		for range ids {
			r.ok("Move", r.next(c).Move(other.Name, nil))
		}
		r.close(c)
		equal(r, "the moved messages", sorted(r.rest(r.consume(other), other)), ids)
		r.holds(q)
	}},
	{"MoveOverLimit", "headers that do not fit give ErrLimit and leave the delivery unsettled; with none, Move cannot fail", func(r *rig) {
		q, other := classic("q"), classic("other")
		c := r.consume(q, other)
		r.publish(to(q, "left", "moved")...)
		held := r.hold(c, "left", "moved")
		for _, d := range held {
			r.is("Move", d.Move(other.Name, bus.Headers{"large": make([]byte, 200<<10)}), bus.ErrLimit)
		}
		r.ok("Move with no headers", held[1].Move(other.Name, nil))
		r.close(c)
		r.holds(q, "left")
		r.holds(other, "moved")
	}},
	{"Delay", "a message waits out a delay queue, each time, and then goes to its Target alone, with its first key", func(r *rig) {
		const delay = 100 * time.Millisecond
		for _, q := range []bus.Queue{classic("classic", "classic.key"), quorum("quorum", "quorum.key")} {
			key, wait := q.Bindings[0].Pattern, delayed(q, delay)
			bystander := classic(q.Name+".bystander", q.Name+".#")
			c := r.consume(q, wait, bystander)
			r.publish(event(key))
			d := r.next(c)
			for attempt := range int64(3) {
				start := time.Now()
				r.ok("Move", d.Move(wait.Name, bus.Headers{bus.HeaderAttempts: attempt}))
				d = r.next(c)
				// A broker's clock counts whole milliseconds.
				if waited := time.Since(start); waited < delay-2*time.Millisecond {
					r.fail("the message came back after %v, want %v or more", waited, delay)
				}
				equal(r, "Key", d.Key(), key)
				equal(r, "the added header", d.Headers[bus.HeaderAttempts], any(attempt))
			}
			r.holds(bystander, key)
		}
	}},
}

package bustest

import (
	"time"

	"github.com/nijn/nijn/bus"
)

var prefixPromises = []promise{
	{"TwoPrefixes", "two prefixes on one broker never see each other's messages, and each sees logical names", func(r *rig) {
		q := quorum("q", "#")
		wait := delayed(q, time.Millisecond)
		sides := map[string]*rig{"One": r.under("One"), "Two": r.under("Two")}
		consumers := map[string]bus.Consumer{}
		for name, side := range sides {
			consumers[name] = side.consume(q, wait)
		}
		for name, side := range sides {
			for _, m := range append(to(q, name), event(name)) {
				side.publish(m)
				d := side.next(consumers[name])
				side.same(d.Message, m)
				side.ok("Move", d.Move(wait.Name, nil))
				d = side.next(consumers[name])
				equal(r, "the address after a delay", []string{d.Exchange, d.RoutingKey}, []string{"", q.Name})
				equal(r, "the first address", []string{d.Origin(), d.Key()}, []string{m.Exchange, m.RoutingKey})
				d.Ack()
			}
		}
		for name, side := range sides {
			equal(r, "further messages for "+name, side.rest(consumers[name], q), nil)
		}
	}},
	{"PrefixedCalls", "requests and replies stay under their prefix", func(r *rig) {
		one, two, q := r.under("One"), r.under("Two"), classic("q")
		c := one.consume(q)
		_, err := two.bus.Call(r.ctx, request(q, "1"))
		r.is("Call under another prefix", err, bus.ErrNoRoute)
		result := startCall(r.ctx, one.bus, request(q, "1"))
		d := one.next(c)
		two.answer(d, "from outside")
		two.holds(classic("barrier"))
		one.answer(d, "from inside")
		one.answered(result, "from inside")
	}},
	{"FullNames", "the broker's name is the prefix, a dot and the logical name", func(r *rig) {
		one := r.under("One")
		c := one.consume(classic("q", "a"))
		r.publish(bus.Message{Exchange: "One." + events, RoutingKey: "a", ID: "1"})
		one.hold(c, "1")
		want := bus.ConflictError{Kind: "queue", Name: "One.q", Argument: "x-queue-type", Have: "classic", Want: "quorum"}
		r.conflicts("Declare", one.bus.Declare(r.ctx, subscription(quorum("q")).Topology), want)
	}},
}

// under returns a rig whose bus has a prefix of its own.
func (r *rig) under(prefix string) *rig {
	side := *r
	side.bus = r.dial(bus.Settings{Prefix: prefix})
	return &side
}

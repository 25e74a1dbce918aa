package bustest

import (
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

const conflictRule = "something that exists with other arguments is left as it is, and gives a ConflictError"

var topologyPromises = []promise{
	{"DeclareAgain", "Declare creates only what is missing, and bindings are added to those that a queue has", func(r *rig) {
		r.declare(quorum("q", "a"))
		r.publish(event("a"))
		r.declare(quorum("q", "a"))
		r.declare(quorum("q", "b"))
		r.publish(event("a"), event("b"))
		r.holds(quorum("q"), "a", "a", "b")
	}},
	{"QueueKindConflict", conflictRule, func(r *rig) {
		q := classic("q")
		r.declare(q)
		r.publish(to(q, "1")...)
		want := bus.ConflictError{Kind: "queue", Name: "q", Argument: "x-queue-type", Have: "classic", Want: "quorum"}
		other := subscription(quorum("q"))
		r.conflicts("Declare", r.bus.Declare(r.ctx, other.Topology), want)
		_, err := r.bus.Consume(r.ctx, other)
		r.conflicts("Consume", err, want)
		r.holds(q, "1")
	}},
	{"DelayConflict", conflictRule, func(r *rig) {
		q := quorum("q")
		r.declare(q, delayed(q, time.Second))
		err := r.bus.Declare(r.ctx, subscription(q, delayed(q, time.Minute)).Topology)
		r.conflicts("Declare", err, bus.ConflictError{Kind: "queue", Name: "q.delay", Argument: "x-message-ttl", Have: "1000", Want: "60000"})
		r.declare(q, delayed(q, time.Second))
	}},
	{"ExchangeConflict", conflictRule, func(r *rig) {
		r.connect()
		other := bus.Exchange{Name: events, Kind: bus.Direct}
		want := bus.ConflictError{Kind: "exchange", Name: events, Argument: "type", Have: "topic", Want: "direct"}
		r.conflicts("Declare", r.bus.Declare(r.ctx, bus.Topology{Exchanges: []bus.Exchange{other}}), want)
		r.conflicts("Connect", r.dial(bus.Settings{Exchange: other}).Connect(r.ctx), want)
		r.declare(classic("q", "*"))
		r.publish(event("a"))
	}},
	{"LongNames", "a name that the wire cannot carry gives ErrLimit, and harms nothing", func(r *rig) {
		longest := strings.Repeat("n", bus.MaxName)
		name := longest[len(r.full("")):]
		for _, q := range []bus.Queue{classic(name + "n"), classic("q", longest+"n"), classic("\xff"), classic("q", "\xff")} {
			r.is("Declare", r.bus.Declare(r.ctx, subscription(q).Topology), bus.ErrLimit)
			_, err := r.bus.Consume(r.ctx, subscription(q))
			r.is("Consume", err, bus.ErrLimit)
		}
		r.declare(classic(name, longest))
		r.publish(event(longest))
		r.holds(classic(name), longest)
		r.is("Publish", r.bus.Publish(r.ctx, to(classic(name+"n"), "1")...), bus.ErrLimit)
	}},
	{"BindingToMissingExchange", "ErrRefused says that the broker answered no, as for a missing exchange", func(r *rig) {
		q := classic("q")
		q.Bindings = []bus.Binding{{Exchange: "absent", Pattern: "#"}}
		r.is("Declare", r.bus.Declare(r.ctx, subscription(q).Topology), bus.ErrRefused)
		r.declare(classic("q", "#"))
	}},
	{"Expiration", "Expiration is how long a message may wait in a queue", func(r *rig) {
		q, clock := classic("q"), classic("clock")
		tick := delayed(clock, 100*time.Millisecond)
		r.declare(q, clock, tick)
		msgs := to(q, "brief", "lasting", "brief too", "plain")
		msgs[0].Expiration, msgs[1].Expiration, msgs[2].Expiration = "1", "600000", "1"
		r.publish(msgs...)
		r.publish(to(tick, "tick")...)
		r.holds(clock, "tick")
		r.holds(q, "lasting", "plain")
	}},
}

func (r *rig) conflicts(what string, err error, want bus.ConflictError) {
	r.t.Helper()
	want.Name = r.full(want.Name)
	equal(r, what, *errorAs[*bus.ConflictError](r, what, err), want)
}

// delayed returns a delay queue for target.
func delayed(target bus.Queue, delay time.Duration) bus.Queue {
	return bus.Queue{Name: target.Name + ".delay", Kind: target.Kind, Delay: delay, Target: target.Name}
}

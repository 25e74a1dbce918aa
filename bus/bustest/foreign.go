package bustest

import (
	"errors"

	"github.com/nijn/nijn/bus"
)

// foreignPromises are about queues and exchanges that follow someone else's rules.
var foreignPromises = []promise{
	{"Existing", "declaring an Existing queue only checks that it is there, and fails with ErrNoRoute if not", func(r *rig) {
		q, theirs := quorum("q"), bus.Queue{Name: "q", Existing: true}
		r.is("Declare", r.bus.Declare(r.ctx, subscription(theirs).Topology), bus.ErrNoRoute)
		_, err := r.bus.Consume(r.ctx, subscription(theirs))
		r.is("Consume", err, bus.ErrNoRoute)
		r.is("Publish", r.bus.Publish(r.ctx, to(q, "1")...), bus.ErrNoRoute)
		r.declare(q)
		r.publish(to(q, "1")...)
		r.holds(theirs, "1")
	}},
	{"TransientExchange", conflictRule, func(r *rig) {
		theirs := bus.Exchange{Name: "theirs", Kind: bus.Topic, Transient: true}
		r.ok("Connect", r.dial(bus.Settings{Exchange: theirs}).Connect(r.ctx))
		r.ok("Declare", r.bus.Declare(r.ctx, bus.Topology{Exchanges: []bus.Exchange{theirs}}))
		theirs.Transient = false
		r.conflicts("Connect", r.dial(bus.Settings{Exchange: theirs}).Connect(r.ctx),
			bus.ConflictError{Kind: "exchange", Name: theirs.Name, Argument: "durable", Have: "false", Want: "true"})
	}},
	{"AutoDeleteExchange", conflictRule, func(r *rig) {
		theirs := bus.Exchange{Name: "theirs", Kind: bus.Topic, AutoDelete: true}
		for range 2 {
			r.ok("Declare", r.bus.Declare(r.ctx, bus.Topology{Exchanges: []bus.Exchange{theirs}}))
		}
		theirs.AutoDelete = false
		r.conflicts("Declare", r.bus.Declare(r.ctx, bus.Topology{Exchanges: []bus.Exchange{theirs}}),
			bus.ConflictError{Kind: "exchange", Name: theirs.Name, Argument: "auto_delete", Have: "true", Want: "false"})
	}},
	{"AutoDeleteConflict", conflictRule, func(r *rig) {
		ours, theirs := classic("ours"), autoDeleted("theirs")
		r.declare(ours, theirs)
		r.declare(ours, theirs)
		r.conflicts("Declare", r.bus.Declare(r.ctx, subscription(autoDeleted(ours.Name)).Topology),
			bus.ConflictError{Kind: "queue", Name: ours.Name, Argument: "durable", Have: "true", Want: "false"})
		r.conflicts("Declare", r.bus.Declare(r.ctx, subscription(classic(theirs.Name)).Topology),
			bus.ConflictError{Kind: "queue", Name: theirs.Name, Argument: "durable", Have: "false", Want: "true"})
	}},
	{"AutoDelete", "an AutoDelete queue goes with its last consumer", func(r *rig) {
		q := autoDeleted("q")
		first, last := r.consume(q), r.consume(q)
		r.close(first)
		r.publish(to(q, "1")...)
		r.hold(last, "1")
		r.close(last)
		r.eventually("the queue to go", func() bool {
			return errors.Is(r.bus.Publish(r.ctx, to(q, "2")...), bus.ErrNoRoute)
		})
	}},
}

func autoDeleted(name string) bus.Queue {
	return bus.Queue{Name: name, Kind: bus.Classic, AutoDelete: true}
}

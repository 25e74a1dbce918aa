package bustest

import (
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

var lockPromises = []promise{
	{"Lock", "only the consumer that holds a queue's Lock reads it, and its heir begins with what it had not settled", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			active, standby := r.open(locked(q)), r.open(locked(q))
			r.publish(to(q, "1", "2", "3")...)
			held := r.hold(active, "1", "2", "3")
			r.idle(held[0], standby)
			r.ok("the standby's Health", standby.Health())
			equal(r, "Standby", []bool{active.State().Standby, standby.State().Standby}, []bool{false, true})
			equal(r, "GiveBack to share", active.GiveBack(bus.Share, nil), false)
			held[1].Ack()
			r.close(active)
			r.hold(standby, "1", "3")
			equal(r, "the heir's Standby", standby.State().Standby, false)
		}
	}},
	{"HandOver", "a reader that hands over does so once what it keeps is settled, and stands by", func(r *rig) {
		q := quorum("q")
		active, standby := r.open(locked(q)), r.open(locked(q))
		r.publish(to(q, "1", "2", "3")...)
		held := r.hold(active, "1", "2", "3")
		equal(r, "GiveBack", active.GiveBack(bus.HandOver, held[:2]), true)
		equal(r, "Hold of one that was kept", held[1].Hold(r.ctx, time.Hour), false)
		receive(r, "a moment", time.After(moment))
		equal(r, "the standby's deliveries", len(standby.Deliveries()), 0)
		held[0].Ack()
		r.hold(standby, "2")
		r.eventually("the first to stand by", func() bool { return active.State().Standby })
		r.close(standby)
		r.hold(active, "2")
	}},
	{"NoHandOver", "with no standby, a reader keeps what it has", func(r *rig) {
		q := quorum("q")
		only := r.open(locked(q))
		r.publish(to(q, "1")...)
		d := r.next(only)
		equal(r, "GiveBack", only.GiveBack(bus.HandOver, nil), false)
		r.ok("Lost", d.Lost())
	}},
	{"Compact", "callers of Compact have the queue to themselves, and each sees what the last has left", func(r *rig) {
		q := ordered(quorum("marks"))
		r.declare(q)
		// The merge is a set of bytes, so an entry that comes twice does no harm.
		var left []byte
		union := func(entries [][]byte) []byte {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(entries...))))
		}
		errs := make(chan error)
		for letter := range byte(8) {
			b := r.dial(bus.Settings{})
			go func() { errs <- b.Compact(r.ctx, q.Name, []byte{'a' + letter}, union) }()
		}
		for range 8 {
			r.ok("Compact", <-errs)
		}
		r.ok("Compact with no merge", r.bus.Compact(r.ctx, q.Name, []byte("i"), nil))
		r.ok("Compact", r.bus.Compact(r.ctx, q.Name, nil, func(entries [][]byte) []byte { left = union(entries); return left }))
		equal(r, "what is left", string(left), "abcdefghi")
		r.is("Compact on a missing queue", r.bus.Compact(r.ctx, "absent", nil, union), bus.ErrNoRoute)
	}},
}

// locked subscribes to q, with a Lock.
func locked(q bus.Queue) bus.Subscription {
	q.Lock = q.Name + ".lock"
	s := inOrder(q)
	s.Topology.Queues = append(s.Topology.Queues, ordered(quorum(q.Lock)))
	return s
}

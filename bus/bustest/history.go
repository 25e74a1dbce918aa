package bustest

import (
	"time"

	"github.com/nijn/nijn/bus"
)

var historyPromises = []promise{
	{"From", "From makes a reader begin no later than the first message of that time, wherever the saved place is", func(r *rig) {
		s := r.stream()
		r.record("early")
		s.From = r.record("1", "2")
		// The second round is a restart, whose saved place is at the end.
		for range 2 {
			c := r.open(s)
			r.takeUpTo(c, "1")
			equal(r, "the next message", r.take(c, 1), []string{"2"})
			equal(r, "Begins is zero", c.History().Begins.IsZero(), true)
			r.close(c)
		}
	}},
	{"FromTheEnd", "a reader whose From is behind the newest message catches up, and gets what comes next", func(r *rig) {
		s := r.stream()
		r.record("early")
		s.From = time.Now()
		c := r.open(s)
		r.record("live")
		equal(r, "Replayed", r.takeUpTo(c, "live").Replayed, false)
		r.caughtUp(c)
	}},
	{"FromHandOver", "a standby that takes over from a reader with the same From goes on from the saved place", func(r *rig) {
		s := r.stream()
		s.From = r.record("1", "2")
		active := r.open(s)
		first := r.hold(active, "1")[0]
		standby := r.open(s)
		r.idle(first, standby)
		first.Ack()
		r.close(active)
		r.hold(standby, "2")
	}},
	{"LaterFromHandOver", "so does one whose From is later, as it is where each instance counts back from its own start", func(r *rig) {
		s := r.stream()
		s.From = r.record("1", "2").Add(-time.Hour)
		active := r.open(s)
		r.take(active, 2)
		s.From = s.From.Add(10 * time.Minute)
		standby := r.open(s)
		r.record("3")
		r.hold(active, "3")
		r.close(active)
		r.hold(standby, "3")
	}},
	{"NewFromHandOver", "a standby goes back to its From if the reader before it had none, or a much later one", func(r *rig) {
		s := r.stream()
		recorded := r.record("1", "2")
		active := r.open(s)
		r.take(active, 2)
		for _, s.From = range []time.Time{recorded, recorded.Add(-time.Hour)} {
			standby := r.open(s)
			r.close(active)
			active = standby
			equal(r, "the standby's messages", r.take(active, 2), []string{"1", "2"})
		}
	}},
	{"Left", "Left is above zero from when Consume returns until all that was stored before is settled", func(r *rig) {
		s := r.stream()
		r.record("1", "2")
		s.Workers = 3
		c := r.open(s)
		equal(r, "Left is above zero at first", c.History().Left > 0, true)
		r.record("live")
		held := r.hold(c, "1", "2", "live")
		held[1].Ack()
		r.idle(held[0], c)
		equal(r, "Left is above zero with one unsettled", c.History().Left > 0, true)
		held[0].Ack()
		r.caughtUp(c)
	}},
	{"NoHistory", "History is zero on an empty stream and for other kinds of queue, which replay nothing", func(r *rig) {
		q := quorum("q")
		r.declare(q)
		r.publish(to(q, "1")...)
		c := r.consume(q)
		equal(r, "a queue's History", c.History(), bus.History{})
		equal(r, "Replayed", r.next(c).Replayed, false)
		c = r.open(r.stream())
		r.caughtUp(c)
		equal(r, "an empty stream's History", c.History(), bus.History{})
	}},
	{"Begins", "Begins is the time of the oldest message that is kept, if the reader was to begin earlier", func(r *rig) {
		s := r.stream()
		oldest := r.record("1")
		r.record("2")
		s.From = oldest.Add(-time.Hour)
		for _, s.HistoryOnly = range []bool{false, true} {
			c := r.open(s)
			r.hold(c, "1")
			equal(r, "Begins", c.History().Begins.UnixNano(), oldest.UnixNano())
		}
	}},
	{"HistoryOnly", "HistoryOnly reads up to the end that the stream has now, and then closes Deliveries", func(r *rig) {
		s, ids := r.stream(), numbers(100)
		s.HistoryOnly, s.Prefetch = true, 7
		equal(r, "the history of an empty stream", r.drain(r.open(s)), nil)
		r.record(ids[:50]...)
		from := r.record(ids[50:]...)
		all := r.open(s)
		s.From = from
		recent := r.open(s)
		r.record("live")
		equal(r, "Replayed", r.takeUpTo(recent, ids[50]).Replayed, true)
		equal(r, "the history behind From", r.drain(recent), ids[51:])
		equal(r, "the whole history", r.drain(all), ids)
		r.caughtUp(all)
	}},
	{"HistoryOnlyHasNoPlace", "HistoryOnly waits for no other reader, and neither reads nor saves a place", func(r *rig) {
		s, ids := r.stream(), []string{"1", "2", "3"}
		r.record(ids...)
		look := subscription(bus.Queue{Name: s.Queue, Kind: bus.Stream, Existing: true})
		look.HistoryOnly = true
		for i := range ids {
			c, guest := r.open(s), r.open(look)
			equal(r, "the reader's next message", r.take(c, 1), ids[i:i+1])
			equal(r, "the history", r.drain(guest), ids)
			r.close(c)
			r.close(guest)
		}
	}},
}

// takeUpTo acknowledges deliveries up to the one with this id, and returns it.
// A seek by time may bring earlier messages.
func (r *rig) takeUpTo(c bus.Consumer, id string) *bus.Delivery {
	r.t.Helper()
	for {
		d := r.next(c)
		if d.Ack(); d.ID == id {
			return d
		}
	}
}

func (r *rig) caughtUp(c bus.Consumer) {
	r.t.Helper()
	r.eventually("Left to be zero", func() bool { return c.History().Left == 0 })
}

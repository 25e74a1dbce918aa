package bustest

import (
	"time"

	"github.com/nijn/nijn/bus"
)

var pausePromises = []promise{
	{"Pause", "a paused consumer leaves all but what it keeps to others, in good health, until it resumes", func(r *rig) {
		q := quorum("q")
		paused := r.consume(q)
		r.publish(to(q, "1", "2")...)
		held := r.hold(paused, "1", "2")
		paused.GiveBack(bus.Pause, held[:1])
		r.is("Lost", held[1].Lost(), bus.ErrGivenBack)
		other := r.consume(q)
		equal(r, "what the other gets", r.take(other, 1), []string{"2"})
		r.publish(to(q, "3", "4")...)
		equal(r, "what the other gets", r.take(other, 2), []string{"3", "4"})
		r.ok("Health", paused.Health())
		held[0].Ack()
		r.close(other)
		paused.Resume()
		equal(r, "what is left", r.rest(paused, q), nil)
	}},
	{"PauseWithLock", "a paused consumer neither holds a lock nor waits for one", func(r *rig) {
		q := quorum("q")
		first, second, third := r.open(locked(q)), r.open(locked(q)), r.open(locked(q))
		r.publish(to(q, "1", "2")...)
		r.hold(first, "1", "2")
		second.GiveBack(bus.Pause, nil)
		first.GiveBack(bus.Pause, nil)
		r.hold(third, "1", "2")
		r.close(third)
		second.Resume()
		r.hold(second, "1", "2")
	}},
	{"HoldUntil", "a delivery that is put off makes room for another, also where a paced reader has asked for one", func(r *rig) {
		q := quorum("q")
		s := subscription(q)
		s.Workers, s.Paced = 8, true
		c := r.open(s)
		r.publish(to(q, "1", "2")...)
		d, kept := r.next(c), make(chan bool, 1)
		receive(r, "a moment", time.After(moment))
		equal(r, "the deliveries beyond the first", len(c.Deliveries()), 0)
		go func() { kept <- d.HoldUntil(r.ctx, time.Now().Add(time.Hour)) }()
		r.hold(c, "2")
		r.close(c)
		got, _ := receive(r, "the end of the hold", kept)
		equal(r, "HoldUntil of a delivery that is lost", got, false)
	}},
}

package bustest

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
)

var orderPromises = []promise{
	{"Ordered", "an Ordered queue gives all messages to one consumer, one at a time; the others stand by in good health", func(r *rig) {
		for _, q := range []bus.Queue{ordered(classic("classic")), ordered(quorum("quorum"))} {
			active, standby, ids := r.subscribe(4, 10, q), r.subscribe(4, 10, q), numbers(20)
			r.publish(to(q, ids...)...)
			first := r.hold(active, ids[0])[0]
			r.idle(first, active, standby)
			r.ok("the standby's Health", standby.Health())
			first.Ack()
			equal(r, "the active consumer's messages", r.take(active, len(ids)-1), ids[1:])
		}
	}},
	{"OrderedHandOver", "a standby takes over once the active consumer has stopped and what it had in hand is settled", func(r *rig) {
		for _, q := range []bus.Queue{ordered(classic("classic")), ordered(quorum("quorum"))} {
			active, standby := r.consume(q), r.consume(q)
			r.publish(to(q, "1", "2", "3")...)
			first := r.hold(active, "1")[0]
			active.Stop()
			r.idle(first, standby)
			first.Ack()
			r.close(active)
			equal(r, "the standby's messages", r.rest(standby, q), []string{"2", "3"})
		}
	}},
	{"OrderedReturn", "what the active consumer gives back is the first that its successor gets", func(r *rig) {
		for _, q := range []bus.Queue{ordered(classic("classic")), ordered(quorum("quorum"))} {
			active, standby := r.consume(q), r.consume(q)
			r.publish(to(q, "1", "2", "3")...)
			r.hold(active, "1")
			r.close(active)
			equal(r, "the standby's messages", r.rest(standby, q), []string{"1", "2", "3"})
		}
	}},
	{"OrderedConflict", conflictRule, func(r *rig) {
		plain, strict := quorum("plain"), ordered(quorum("strict"))
		r.declare(plain, strict)
		want := bus.ConflictError{Kind: "queue", Name: plain.Name, Argument: "x-single-active-consumer", Have: "none", Want: "true"}
		r.conflicts("Declare", r.bus.Declare(r.ctx, subscription(ordered(plain)).Topology), want)
		want.Name, want.Have, want.Want = strict.Name, want.Want, want.Have
		r.conflicts("Declare", r.bus.Declare(r.ctx, subscription(quorum(strict.Name)).Topology), want)
	}},
	{"Hold", "Hold waits with the delivery in hand, and returns false, early, if its context ends", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		r.publish(to(q, "1")...)
		d, start := r.next(c), time.Now()
		equal(r, "Hold", d.Hold(r.ctx, moment), true)
		equal(r, "Hold took its time", time.Since(start) >= moment, true)
		ctx, cancel := context.WithTimeout(r.ctx, moment)
		defer cancel()
		r.holdFails(startHold(ctx, d))
		d.Ack()
		r.close(c)
		r.holds(q)
	}},
	{"HoldTakenBack", "Hold returns false, early, if the broker has taken the delivery back", func(r *rig) {
		q := ordered(quorum("q"))
		c := r.consume(q)
		r.publish(to(q, "1")...)
		d := r.next(c)
		result := startHold(r.t.Context(), d)
		r.close(c)
		r.holdFails(result)
		r.holdFails(startHold(r.t.Context(), d))
		r.holds(q, "1")
	}},
}

// moment is long enough for a broker to send what it should not.
const moment = 100 * time.Millisecond

func ordered(q bus.Queue) bus.Queue {
	q.Ordered = true
	return q
}

// idle checks that the consumers get nothing while d is in hand.
func (r *rig) idle(d *bus.Delivery, consumers ...bus.Consumer) {
	r.t.Helper()
	equal(r, "Hold", d.Hold(r.ctx, moment), true)
	for _, c := range consumers {
		select {
		case other := <-c.Deliveries():
			r.fail("got %+v while message %q was in hand", other, d.ID)
		default:
		}
	}
}

func startHold(ctx context.Context, d *bus.Delivery) <-chan bool {
	result := make(chan bool, 1)
	go func() { result <- d.Hold(ctx, time.Hour) }()
	return result
}

func (r *rig) holdFails(result <-chan bool) {
	r.t.Helper()
	kept, _ := receive(r, "Hold to return", result)
	equal(r, "Hold", kept, false)
}

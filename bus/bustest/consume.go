package bustest

import (
	"context"
	"slices"

	"github.com/nijn/nijn/bus"
)

var consumePromises = []promise{
	{"ConsumeDeclares", "Consume declares its topology, and its context bounds only that wait", func(r *rig) {
		q, other := classic("q", "a"), classic("other", "a")
		r.connect()
		ctx, cancel := context.WithCancel(r.ctx)
		c, err := r.bus.Consume(ctx, subscription(q, other))
		cancel()
		r.ok("Consume", err)
		r.publish(event("a"))
		r.hold(c, "a")
		r.ok("Health", c.Health())
		r.holds(other, "a")
	}},
	{"Order", "Deliveries yields the queue's messages in order", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			c, ids := r.subscribe(1, 7, q), numbers(200)
			r.publish(to(q, ids...)...)
			equal(r, "the messages of "+q.Name, r.take(c, len(ids)), ids)
		}
	}},
	{"Prefetch", "Prefetch is the most deliveries that are unsettled at once, and settling any one makes room", func(r *rig) {
		q := classic("q")
		first := r.subscribe(1, 3, q)
		r.publish(to(q, "1", "2", "3", "4", "5")...)
		held := r.hold(first, "1", "2", "3")
		r.hold(r.subscribe(1, 1, q), "4")
		held[1].Ack()
		r.hold(first, "5")
	}},
	{"DefaultPrefetch", "with no Prefetch, the driver picks no fewer than Workers", func(r *rig) {
		q, ids := classic("q"), numbers(1500)
		c := r.subscribe(len(ids), 0, q)
		r.publish(to(q, ids...)...)
		r.hold(c, ids...)
	}},
	{"Want", "Want asks for more unsettled deliveries, in order, and a Prefetch that is set wins", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			ids := numbers(40)
			c := r.subscribe(1, 0, q)
			r.publish(to(q, ids...)...)
			first := r.hold(c, ids[0])[0]
			r.idle(first, c)
			c.Want(20)
			r.hold(c, ids[1:20]...)
			fixed := r.subscribe(1, 2, q)
			fixed.Want(20)
			r.next(fixed)
			r.idle(r.next(fixed), fixed)
			if more := len(c.Deliveries()); more > 1 {
				r.fail("got %d more than the 20 that were wanted", more)
			}
		}
	}},
	{"Confirm", "Confirm waits until the broker has the Ack or Move", func(r *rig) {
		q, other := quorum("q"), quorum("other")
		c := r.consume(q, other)
		r.publish(to(q, "1", "2")...)
		held := r.hold(c, "1", "2")
		equal(r, "Confirm before a settlement", held[0].Confirm(r.ctx), false)
		held[0].Ack()
		r.ok("Move", held[1].Move(other.Name, nil))
		equal(r, "Confirm", []bool{held[0].Confirm(r.ctx), held[1].Confirm(r.ctx)}, []bool{true, true})
		r.holds(other, "2")
	}},
	{"NoHistoryOnAQueue", "only a stream can be read with HistoryOnly", func(r *rig) {
		s := subscription(quorum("q"))
		s.HistoryOnly = true
		_, err := r.bus.Consume(r.ctx, s)
		equal(r, "Consume succeeds", err == nil, false)
	}},
	{"Competition", "consumers of one queue compete: each message goes to one of them", func(r *rig) {
		q, ids := quorum("q"), numbers(10)
		a, b := r.subscribe(1, 5, q), r.subscribe(1, 5, q)
		r.publish(to(q, ids...)...)
		var got []string
		for range 5 {
			got = append(got, r.next(a).ID, r.next(b).ID)
		}
		equal(r, "the messages of both", sorted(got), ids)
	}},
	{"Ack", "Ack removes that message alone; Close completes it, and gives back what is unsettled", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			c := r.subscribe(4, 0, q)
			r.publish(to(q, "1", "2", "3", "4")...)
			held := r.hold(c, "1", "2", "3", "4")
			held[3].Ack()
			held[1].Ack()
			r.close(c)
			r.holds(q, "1", "3")
		}
	}},
	{"CloseKeepsLastAcks", "Close completes the settlements made so far", func(r *rig) {
		q, ids := quorum("q"), numbers(2000)
		c := r.subscribe(1, 500, q)
		r.publish(to(q, ids...)...)
		r.take(c, len(ids))
		r.close(c)
		r.holds(q)
	}},
	{"CloseReturnsUnread", "Close gives back every unsettled delivery, read or not, and closes Deliveries", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		r.publish(to(q, "1", "2", "3")...)
		r.hold(c, "1")
		r.close(c)
		r.close(c)
		c.Stop()
		r.drain(c)
		equal(r, "Health is nil", c.Health() == nil, false)
		r.holds(q, "1", "2", "3")
	}},
	{"Redelivered", "Redelivered says that a consumer has had the message before, and did not settle it", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			r.declare(q)
			r.publish(to(q, "1")...)
			for _, want := range []bool{false, true} {
				c := r.consume(q)
				equal(r, "Redelivered", r.next(c).Redelivered, want)
				r.close(c)
			}
		}
	}},
	{"SettleAfterClose", "settling a delivery after Close does nothing", func(r *rig) {
		q, other := classic("q"), classic("other")
		c := r.consume(q, other)
		r.publish(to(q, "1", "2")...)
		held := r.hold(c, "1", "2")
		r.close(c)
		heir := r.consume(q, other)
		r.hold(heir, "1", "2")
		held[0].Ack()
		r.ok("Move", held[1].Move(other.Name, nil))
		r.close(heir)
		r.holds(q, "1", "2")
		r.holds(other)
	}},
	{"Stop", "after Stop, what was fetched arrives and can be settled, then Deliveries closes and Health is not nil", func(r *rig) {
		q, ids := classic("q"), numbers(20)
		c := r.subscribe(1, 5, q)
		r.publish(to(q, ids...)...)
		first := r.hold(c, ids[0])[0]
		c.Stop()
		c.Stop()
		got := append([]string{first.ID}, r.drain(c)...)
		equal(r, "Health is nil", c.Health() == nil, false)
		first.Ack()
		// The first consumer is still open, so all that it did not yield must be in the queue.
		r.publish(to(q, "late")...)
		heir := r.consume(q)
		equal(r, "the messages of both", slices.Concat(got, r.rest(heir, q)), append(ids, "late"))
		r.close(c)
		equal(r, "the messages that Close gave back", r.rest(heir, q), nil)
	}},
	{"NeverDropped", "a queue never drops a message, however often it is given back", func(r *rig) {
		q := quorum("q")
		r.declare(q)
		r.publish(to(q, "1")...)
		// By default RabbitMQ 4 deletes a message that has come back 20 times.
		for range 22 {
			c := r.consume(q)
			r.hold(c, "1")
			r.close(c)
		}
		r.holds(q, "1")
	}},
}

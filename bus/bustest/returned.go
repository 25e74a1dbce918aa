package bustest

import "github.com/nijn/nijn/bus"

var returnPromises = []promise{
	{"Lost", "Lost is nil until the broker has taken an unsettled delivery back", func(r *rig) {
		q := classic("q")
		c := r.consume(q)
		r.publish(to(q, "1", "2")...)
		held := r.hold(c, "1", "2")
		r.ok("Lost", held[1].Lost())
		held[0].Ack()
		r.close(c)
		r.ok("Lost of the settled one", held[0].Lost())
		equal(r, "Lost of the other is nil", held[1].Lost() == nil, false)
	}},
	{"Share", "GiveBack lets a competitor have all but what is kept, which can still be settled", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			ids := numbers(10)
			first := r.subscribe(1, 0, q)
			r.publish(to(q, ids...)...)
			first.Want(len(ids))
			held := r.hold(first, ids...)
			second := r.subscribe(len(ids), 0, q)
			first.Want(1)
			equal(r, "GiveBack", first.GiveBack(bus.Share, held[:1]), true)
			receive(r, "Changed", first.Changed())
			r.ok("Lost of the kept one", held[0].Lost())
			r.is("Lost of another", held[1].Lost(), bus.ErrGivenBack)
			held[1].Ack()
			equal(r, "the competitor's messages", sorted(r.take(second, len(ids)-1)), ids[1:])
			held[0].Ack()
			r.close(first)
			equal(r, "what is left", r.rest(second, q), nil)
		}
	}},
	{"Refresh", "what a reader that depends on order gives back comes again in order", func(r *rig) {
		stream := r.stream()
		for _, s := range []bus.Subscription{inOrder(classic("classic", "#")), inOrder(quorum("quorum", "#")), stream} {
			r.declare(s.Topology.Queues...)
		}
		r.record("1", "2", "3")
		for _, s := range []bus.Subscription{inOrder(classic("classic", "#")), inOrder(quorum("quorum", "#")), stream} {
			c := r.open(s)
			held := r.hold(c, "1", "2", "3")
			equal(r, "GiveBack", c.GiveBack(bus.Refresh, held[:1]), true)
			held[0].Ack()
			equal(r, "Redelivered", r.hold(c, "2", "3")[0].Redelivered, true)
		}
	}},
	{"ReturnsKeepOrder", "InOrder holds however many of the returned messages each consumer takes, and however often", func(r *rig) {
		for _, q := range []bus.Queue{classic("classic"), quorum("quorum")} {
			s, ids := inOrder(q), numbers(60)
			r.declare(s.Topology.Queues...)
			r.publish(to(q, ids...)...)
			for _, s.Workers = range []int{40, 3, 1, 7, 50, 2, 60} {
				c := r.open(s)
				r.hold(c, ids[:s.Workers]...)
				r.close(c)
			}
			c := r.open(s)
			equal(r, "the messages", r.rest(c, q), ids)
		}
	}},
	{"Front", "what is in a queue's Front arrives through its consumer, and first if that depends on order", func(r *rig) {
		q := quorum("q")
		s := inOrder(q)
		r.declare(s.Topology.Queues...)
		front := s.Topology.Queues[1]
		r.publish(to(q, "3")...)
		r.publish(to(front, "1", "2")...)
		c := r.open(s)
		equal(r, "the messages", r.rest(c, q), []string{"1", "2", "3"})
		r.close(c)
		r.publish(to(front, "4")...)
		s.InOrder = false
		equal(r, "Redelivered", r.hold(r.open(s), "4")[0].Redelivered, true)
	}},
	{"LargeBodies", "with no Prefetch, about 32 MiB is unsettled beyond what the workers have, and the rest follows in order", func(r *rig) {
		stream, ids := r.stream(), numbers(12)
		all := []bus.Subscription{inOrder(classic("classic", "#")), inOrder(quorum("quorum", "#")), stream}
		var consumers []bus.Consumer
		for _, s := range all {
			s.Workers = 1
			c := r.open(s)
			c.Want(100)
			consumers = append(consumers, c)
		}
		for _, id := range ids {
			m := event(id)
			m.Body = make([]byte, 6<<20)
			r.publish(m)
		}
		for _, c := range consumers {
			first := r.hold(c, ids[0])[0]
			equal(r, "Hold", first.Hold(r.ctx, 3*moment), true)
			if unread := len(c.Deliveries()); unread > 5 {
				r.fail("%d bodies of 6 MiB wait in Deliveries", unread)
			}
			first.Ack()
			equal(r, "the messages", r.take(c, len(ids)-1), ids[1:])
		}
	}},
}

// inOrder subscribes to q, with a Front, for a reader that depends on order.
func inOrder(q bus.Queue) bus.Subscription {
	q.Front = q.Name + ".front"
	s := subscription(q, quorum(q.Front))
	s.InOrder = true
	return s
}

package testbus

import (
	"cmp"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

// due returns when an entry that enters this delay queue now will leave it.
func (q *queue) due(e entry) time.Time {
	due := q.broker.clock.Now().Add(q.delay)
	if !e.ends.IsZero() && e.ends.Before(due) {
		return e.ends
	}
	return due
}

// schedule sets a delay queue's timer for its first message.
func (q *queue) schedule() {
	if q.delay == 0 || q.stopTimer != nil || len(q.ready) == 0 {
		return
	}
	q.stopTimer = q.broker.clock.At(q.ready[0].ends, func() {
		q.broker.mu.Lock()
		defer q.broker.mu.Unlock()
		for len(q.ready) > 0 && q.ended(q.ready[0]) {
			q.release(q.pop())
		}
		q.unschedule()
		q.schedule()
	})
}

func (q *queue) unschedule() {
	if q.stopTimer != nil {
		q.stopTimer()
		q.stopTimer = nil
	}
}

func (q *queue) release(e entry) {
	if _, ok := q.broker.queues[q.target]; !ok && q.kind == bus.Classic {
		return // as on RabbitMQ, when a temporary target has gone
	}
	m := *e.message
	m.Exchange, m.RoutingKey, m.Expiration = "", q.target, ""
	q.broker.queue(q.target).push(&m)
}

// skipDelays releases every delayed message whose target is being consumed,
// earliest due first, and reports whether there was any.
func (b *Bus) skipDelays() bool {
	type delayed struct {
		entry
		from *queue
	}
	var all []delayed
	for _, q := range b.ownQueues {
		if target, ok := b.broker.queues[q.target]; q.stopTimer == nil || !ok || len(target.running) == 0 {
			continue
		}
		for _, e := range q.ready {
			all = append(all, delayed{e, q})
		}
		q.unschedule()
		q.ready = nil
	}
	slices.SortFunc(all, func(a, b delayed) int {
		return cmp.Or(a.ends.Compare(b.ends), cmp.Compare(a.serial, b.serial))
	})
	for _, d := range all {
		d.from.release(d.entry)
	}
	return len(all) > 0
}

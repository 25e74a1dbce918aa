package testbus

import (
	"cmp"
	"slices"
	"sort"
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

// delayEntry stores e in a delay queue. A message that is put off would come
// straight back for as long as the delay fits, so it stays for all those rounds.
func (q *queue) delayEntry(e entry) {
	e.ends = q.due(e)
	if left := e.notBefore().Sub(e.ends); left > 0 {
		e.ends = e.ends.Add(left.Truncate(q.delay))
	}
	place := sort.Search(len(q.ready), func(i int) bool { return q.ready[i].ends.After(e.ends) })
	if q.ready = slices.Insert(q.ready, place, e); place == 0 {
		q.unschedule()
	}
	q.schedule()
}

// notBefore is long ago unless the message has been put off.
func (e entry) notBefore() time.Time {
	ns, _ := e.message.Headers.Int(bus.HeaderNotBefore)
	return time.Unix(0, ns)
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

// isTaken reports whether the queue has a consumer that is not paused.
func (q *queue) isTaken() bool {
	return slices.ContainsFunc(q.running, func(c *consumer) bool { return !c.paused })
}

// skipDelays releases every delayed message whose target is being consumed, but
// not those that are put off, earliest due first. It reports whether there was any.
func (b *Bus) skipDelays() bool {
	type delayed struct {
		entry
		from *queue
	}
	var all []delayed
	for _, q := range b.ownQueues {
		if target, ok := b.broker.queues[q.target]; q.stopTimer == nil || !ok || !target.isTaken() {
			continue
		}
		now := b.broker.clock.Now()
		q.ready = slices.DeleteFunc(q.ready, func(e entry) bool {
			if e.notBefore().After(now) {
				return false
			}
			all = append(all, delayed{e, q})
			return true
		})
		q.unschedule()
		q.schedule()
	}
	slices.SortFunc(all, func(a, b delayed) int {
		return cmp.Or(a.ends.Compare(b.ends), cmp.Compare(a.serial, b.serial))
	})
	for _, d := range all {
		d.from.release(d.entry)
	}
	return len(all) > 0
}

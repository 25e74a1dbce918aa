package testbus

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
)

func (l *loan) Hold(ctx context.Context, d time.Duration) bool {
	q := l.consumer.queue
	br := q.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	if _, ok := q.unsettled[l]; !ok || ctx.Err() != nil {
		return false
	}
	if c := l.consumer; c.leaving {
		var keep []*bus.Delivery
		for other := range q.unsettled {
			if other != l {
				keep = append(keep, &other.delivery)
			}
		}
		c.giveBack(bus.ErrGivenBack, keep)
		q.feed()
		return false
	}
	ended := make(chan struct{})
	q.held[l] = ended
	l.consumer.holding++
	br.wake()
	defer br.clock.At(br.clock.Now().Add(d), func() {
		br.mu.Lock()
		defer br.mu.Unlock()
		if q.held[l] == ended {
			l.endHold()
		}
	})()

	br.mu.Unlock()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	br.mu.Lock()

	l.endHold()
	_, inHand := q.unsettled[l]
	return inHand && ctx.Err() == nil
}

// endHold counts the delivery as being worked on from this moment, before its
// goroutine has woken, so that Wait cannot return in between.
func (l *loan) endHold() {
	q := l.consumer.queue
	if ended, ok := q.held[l]; ok {
		close(ended)
		delete(q.held, l)
		l.consumer.holding--
		for _, c := range q.running {
			c.stalled = 0
		}
	}
}

// skipHolds ends every Hold on a queue that is being consumed, and reports whether there was any.
func (b *Bus) skipHolds() (skipped bool) {
	for _, q := range b.ownQueues {
		if len(q.running) == 0 {
			continue
		}
		for l := range q.held {
			l.endHold()
			skipped = true
		}
	}
	return skipped
}

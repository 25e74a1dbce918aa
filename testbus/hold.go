package testbus

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/budget"
)

// hold is a delivery's wait.
type hold struct {
	ended chan struct{}
	// putOff says that Wait does not skip it, and dropRoom ends the room that was made for it.
	putOff   bool
	dropRoom func()
}

func (l *loan) Hold(ctx context.Context, d time.Duration) bool {
	return l.hold(ctx, l.consumer.bus.Now().Add(d), false)
}

func (l *loan) HoldUntil(ctx context.Context, t time.Time) bool { return l.hold(ctx, t, true) }

func (l *loan) hold(ctx context.Context, until time.Time, putOff bool) bool {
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
	h := &hold{ended: make(chan struct{}), putOff: putOff}
	q.held[l] = h
	l.consumer.holding++
	if putOff {
		h.dropRoom = l.consumer.budget.MakeRoom(budget.Size(l.entry.message))
		q.feed()
	}
	br.wake()
	defer br.clock.At(until, func() {
		br.mu.Lock()
		defer br.mu.Unlock()
		if q.held[l] == h {
			l.endHold()
		}
	})()

	br.mu.Unlock()
	select {
	case <-h.ended:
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
	if h, ok := q.held[l]; ok {
		if close(h.ended); h.putOff {
			h.dropRoom()
		}
		delete(q.held, l)
		l.consumer.holding--
		l.consumer.stalled = stall{}
	}
}

// skipHolds ends every Hold on a queue that is being consumed, and reports whether there was any.
func (b *Bus) skipHolds() (skipped bool) {
	for _, q := range b.ownQueues {
		if len(q.running) == 0 {
			continue
		}
		for l, h := range q.held {
			if !h.putOff {
				l.endHold()
				skipped = true
			}
		}
	}
	return skipped
}

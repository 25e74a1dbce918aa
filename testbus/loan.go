package testbus

import (
	"context"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/budget"
)

// loan is a delivery and its receipt, in one allocation.
type loan struct {
	delivery bus.Delivery
	entry    entry
	consumer *consumer
	lost     atomic.Pointer[error]
}

func (l *loan) Lost() error {
	if cause := l.lost.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (l *loan) Confirm(context.Context) (settled bool) {
	l.consumer.locked(func() {
		_, inHand := l.consumer.queue.unsettled[l]
		settled = !inHand && l.Lost() == nil
	})
	return settled
}

func (l *loan) Ack() {
	q := l.consumer.queue
	q.broker.mu.Lock()
	defer q.broker.mu.Unlock()
	if _, ok := q.unsettled[l]; ok {
		l.settle()
	}
}

func (l *loan) Move(to string, add bus.Headers) error {
	q := l.consumer.queue
	q.broker.mu.Lock()
	defer q.broker.mu.Unlock()
	if _, ok := q.unsettled[l]; !ok {
		return nil
	}
	b, original := l.consumer.bus, *l.entry.message
	b.names.Localize(&original)
	moved, err := original.Forward(to, add)
	if err != nil {
		return err
	}
	b.names.Qualify(&moved)
	if _, ok := q.broker.queues[moved.RoutingKey]; !ok {
		_ = b.declare(l.consumer.topology) // it has expired; whatever else fails, the next line makes it
	}
	q.broker.queue(moved.RoutingKey).push(new(overWire(&moved)))
	q.broker.noteIfParked(&moved)
	l.settle()
	return nil
}

func (l *loan) end() {
	l.endHold()
	delete(l.consumer.queue.unsettled, l)
	c := l.consumer
	c.lent, c.lentSize, c.stalled = c.lent-1, c.lentSize-budget.Size(l.entry.message), stall{}
}

func (l *loan) settle() {
	q := l.consumer.queue
	if r := l.consumer.reader; r != nil {
		r.progress.Settle(l.entry.offset)
	}
	l.end()
	q.feed()
	if !q.busy() {
		q.broker.wake()
	}
}

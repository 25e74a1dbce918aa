package rabbitmq

import (
	"context"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// delivery is a [bus.Delivery] and its receipt, in one allocation.
type delivery struct {
	bus.Delivery
	session *session
	tag     uint64
	offset  int64 // in a stream
	settled atomic.Bool
}

func (s *session) newDelivery(from *amqp.Delivery) *delivery {
	d := &delivery{session: s, tag: from.DeliveryTag}
	d.Message, d.Redelivered, d.Receipt = s.bus.Read(from), from.Redelivered, d
	return d
}

func (d *delivery) Ack() {
	if d.claim() {
		d.session.acknowledge(d)
	}
}

func (d *delivery) Move(queue string, add bus.Headers) error {
	moved, err := d.Forward(queue, add)
	if err == nil && d.claim() {
		d.session.mover.add(d, moved)
	}
	return err
}

func (d *delivery) Hold(ctx context.Context, wait time.Duration) bool {
	s := d.session
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		case <-s.alive.Done():
		}
	}
	return ctx.Err() == nil && s.alive.Err() == nil && s.holding.Err() == nil
}

// claim reports whether the delivery may still be settled. A second ack would close the channel.
func (d *delivery) claim() bool {
	if d.session.holding.Err() != nil || d.settled.Swap(true) {
		return false
	}
	d.session.settling.Add(1)
	return true
}

func (s *session) acknowledge(d *delivery) {
	if s.marked.Load() {
		// The marks go first, or a crash would leave them to the next message.
		s.bus.Spawn(func() { s.clearMarks(); s.acknowledge(d) })
		return
	}
	if s.progress != nil {
		s.progress.settle(d.offset)
	}
	s.acks.add(d.tag)
	s.settling.Add(-1)
	s.finished.Add(1)
	s.inHand.Add(-1)
	wait.Signal(s.settled)
}

package rabbitmq

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// window is the most messages of one Publish that await their confirms.
const window = 2048

// Publish implements [bus.Bus]. What was unconfirmed when a connection broke
// is sent again, with the same id, so it may be stored twice.
func (b *Bus) Publish(ctx context.Context, msgs ...bus.Message) error {
	for i := range msgs {
		if err := b.names.Check(&msgs[i], b.settings.MaxBody); err != nil {
			return err
		}
	}
	ctx, cancel := bounded(ctx, b.settings.PublishTimeout)
	defer cancel()

	s := b.newShipment(msgs)
	return s.result(b.ship(ctx, s))
}

// bounded gives ctx a timeout unless it has a deadline.
func bounded(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

// ship sends until the broker has answered for every message.
func (b *Bus) ship(ctx context.Context, s shipment) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		ch, err := b.confirmed.get(ctx)
		if err != nil {
			return err
		}
		for i := range s.msgs {
			if err = b.checkExchange(ctx, ch.conn, s.msgs[i].Exchange); err != nil {
				break
			}
		}
		if err != nil {
			if ch.conn.gone() {
				continue
			}
			return err
		}
		err = b.send(ctx, ch, s)
		if objection(err) != nil {
			// Someone's message closed the shared channel. Alone, we learn if it was ours.
			err = b.sendAlone(ctx, ch.conn, s)
		}
		if o := objection(err); o != nil && o.Code == amqp.NotFound {
			if b.await(ctx, func() error { return b.restore(ch.conn) }) == nil {
				err = b.sendAlone(ctx, ch.conn, s)
			}
		}
		if err == nil || objection(err) != nil || !ch.conn.gone() {
			return err
		}
	}
}

func (b *Bus) sendAlone(ctx context.Context, conn *connection, s shipment) error {
	var ch *confirmChannel
	finished := make(chan struct{})
	defer close(finished)
	err := b.await(ctx, func() (err error) {
		if ch, err = b.openConfirmChannel(conn); err == nil {
			b.spawn(func() { <-finished; _ = ch.Close() })
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.send(ctx, ch, s)
}

// send makes one attempt at each message that has no answer yet. It fails if
// ctx ends or the channel closes.
func (b *Bus) send(ctx context.Context, ch *confirmChannel, s shipment) error {
	defer b.abandon(ch, s)
	var failure error
	for i := range s.parcels {
		if i >= window {
			if failure = s.collect(ctx, ch, i-window); failure != nil {
				break
			}
		}
		if p, m := &s.parcels[i], &s.msgs[i]; p.fate <= inDoubt {
			if err := ch.conn.admit(ctx); err != nil {
				return err
			}
			p.confirm, failure = ch.PublishWithDeferredConfirm(m.Exchange, m.RoutingKey, true, false, toPublishing(m))
			if failure != nil {
				failure = ch.reason() // the message was checked, so only a closing channel refuses it
				break
			}
			p.fate = inDoubt
		}
	}
	for i := range s.parcels {
		if err := s.collect(ctx, ch, i); failure == nil {
			failure = err
		}
	}
	return failure
}

// abandon sees to it that the returns of messages that nobody waits for are not kept.
func (b *Bus) abandon(ch *confirmChannel, s shipment) {
	var left map[*amqp.DeferredConfirmation]returnKey
	for i := range s.parcels {
		if p := &s.parcels[i]; p.confirm != nil {
			if left == nil {
				left = map[*amqp.DeferredConfirmation]returnKey{}
			}
			left[p.confirm], p.confirm = keyOf(&s.msgs[i]), nil
		}
	}
	if left := left; left != nil {
		b.spawn(func() {
			for confirm, key := range left {
				confirm.Wait()
				ch.takeReturn(key)
			}
		})
	}
}

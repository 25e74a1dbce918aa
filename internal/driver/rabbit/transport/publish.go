package transport

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// window is the most messages of one Publish that await their confirms.
const window = 2048

// Publish implements [bus.Bus].
func (b *Client) Publish(ctx context.Context, msgs ...bus.Message) error {
	for i := range msgs {
		if err := b.Names.Check(&msgs[i], b.settings.MaxBody); err != nil {
			return err
		}
	}
	ctx, cancel := wait.Bounded(ctx, b.settings.PublishTimeout)
	defer cancel()

	s := b.newShipment(msgs)
	return s.result(b.ship(ctx, s))
}

// Store is Publish for messages that have been on the wire before, and so need
// no check. It says which of them are stored.
func (b *Client) Store(ctx context.Context, msgs []bus.Message) (done []bool, err error) {
	s := b.newShipment(msgs)
	err = s.result(b.ship(ctx, s))
	done = make([]bool, len(msgs))
	for i, p := range s.parcels {
		done[i] = p.fate == stored
	}
	return done, err
}

// ship sends until the broker has answered for every message.
func (b *Client) ship(ctx context.Context, s shipment) error {
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		ch, err := b.confirmed.get(ctx)
		if err != nil {
			return err
		}
		for i := range s.msgs {
			if err = b.checkExchange(ctx, ch.Conn, s.msgs[i].Exchange); err != nil {
				break
			}
		}
		if err != nil {
			if ch.Conn.Gone() {
				continue
			}
			return err
		}
		err = b.send(ctx, ch, s)
		if Objection(err) != nil {
			// Someone's message closed the shared channel. Alone, we learn if it was ours.
			err = b.sendAlone(ctx, ch.Conn, s)
		}
		if o := Objection(err); o != nil && o.Code == amqp.NotFound {
			if b.Await(ctx, func() error { return b.restore(ch.Conn) }) == nil {
				err = b.sendAlone(ctx, ch.Conn, s)
			}
		}
		if err == nil || Objection(err) != nil || !ch.Conn.Gone() {
			return err
		}
	}
}

func (b *Client) sendAlone(ctx context.Context, conn *Connection, s shipment) error {
	var ch *confirmChannel
	finished := make(chan struct{})
	defer close(finished)
	err := b.Await(ctx, func() (err error) {
		if ch, err = b.openConfirmChannel(conn); err == nil {
			b.Spawn(func() { <-finished; _ = ch.Close() })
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
func (b *Client) send(ctx context.Context, ch *confirmChannel, s shipment) error {
	defer b.abandon(ch, s)
	var failure error
	for i := range s.parcels {
		if i >= window {
			if failure = s.collect(ctx, ch, i-window); failure != nil {
				break
			}
		}
		if p, m := &s.parcels[i], &s.msgs[i]; p.fate <= inDoubt {
			if err := ch.Conn.admit(ctx); err != nil {
				return err
			}
			p.confirm, failure = ch.PublishWithDeferredConfirm(m.Exchange, m.RoutingKey, true, false, toPublishing(m))
			if failure != nil {
				failure = ch.Reason() // the message was checked, so only a closing channel refuses it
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
func (b *Client) abandon(ch *confirmChannel, s shipment) {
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
		b.Spawn(func() {
			for confirm, key := range left {
				confirm.Wait()
				ch.takeReturn(key)
			}
		})
	}
}

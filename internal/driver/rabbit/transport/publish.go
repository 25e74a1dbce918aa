package transport

import (
	"context"
	"errors"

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

// Store is Publish for messages that have been on the wire before. It says which
// of them are stored. One that is over a limit of the broker's holds up no
// other, and the error matches [bus.ErrLimit] only if all others are stored.
func (b *Client) Store(ctx context.Context, msgs []bus.Message) (done []bool, err error) {
	s := b.newShipment(msgs)
	s.leftOut = new(error)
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
		if err = b.vetAll(ctx, ch.Conn, s); err != nil {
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
			if b.Await(ctx, func() error { return b.redeclare(ch.Conn) }) == nil {
				err = b.sendAlone(ctx, ch.Conn, s)
			}
		}
		if err == nil || Objection(err) != nil || !ch.Conn.Gone() {
			return err
		}
	}
}

// vetAll looks at the messages that are still to be sent.
func (b *Client) vetAll(ctx context.Context, conn *Connection, s shipment) error {
	for i := range s.msgs {
		var err error
		switch p, m := &s.parcels[i], &s.msgs[i]; {
		case p.fate > inDoubt:
		case s.leftOut == nil:
			err = b.vet(ctx, conn, m)
		default:
			if err = b.vetCopy(ctx, conn, m); errors.Is(err, bus.ErrLimit) {
				p.fate, *s.leftOut, err = oversized, err, nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Client) sendAlone(ctx context.Context, conn *Connection, s shipment) error {
	for i := range s.msgs {
		if err := conn.checkFrame(&s.msgs[i], 0); err != nil && s.parcels[i].fate <= inDoubt {
			return err
		}
	}
	var ch *confirmChannel
	finished := make(chan struct{})
	defer close(finished)
	err := b.Await(ctx, func() error {
		borrowed, err := conn.BorrowChannel(ctx)
		if err != nil {
			return err
		}
		defer b.Spawn(func() { <-finished; _ = borrowed.Close() })
		ch, err = b.confirmOn(borrowed)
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

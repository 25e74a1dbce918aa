package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/nijn/nijn/bus"
)

// requestChannel sends requests. Even transient ones are confirmed, since a full queue has no other way to refuse them.
type requestChannel struct {
	*confirmChannel
	// replies is this same channel, as direct reply-to demands. Under a prefix
	// it is nil, and a reply queue serves.
	replies *wayBack
}

func (b *Client) openRequestChannel(conn *Connection) (*requestChannel, error) {
	ch, err := b.openConfirmChannel(conn)
	if err != nil {
		return nil, err
	}
	s := &requestChannel{confirmChannel: ch}
	if b.settings.Prefix == "" {
		s.replies, err = b.listenForReplies(ch.Channel, directReplyTo)
	}
	return s, err
}

// callStored sends request until the broker has answered for it, then waits for the reply.
func (b *Client) callStored(ctx context.Context, request bus.Message) (bus.Message, error) {
	s := b.newShipment([]bus.Message{request})
	reply, err := b.callOn(ctx, &b.requests, s)
	if s.parcels[0].fate == inDoubt && Objection(err) != nil {
		// Someone's request closed the shared channel. Alone, we learn if it was ours.
		alone := &sharedChannel[*requestChannel]{link: b.sending, open: b.openRequestChannel}
		reply, err = b.callOn(ctx, alone, s)
		b.Spawn(func() {
			_, _, _ = alone.opening.Do("", func() (any, error) { return nil, nil }) // waits for one that is being opened
			if ch := alone.current.Load(); ch != nil {
				_ = (*ch).Close()
			}
		})
	}
	if err != nil && s.parcels[0].fate == stored {
		err = fmt.Errorf("%w: %w", bus.ErrPending, err)
	}
	return reply, err
}

// callOnce sends a transient request, and never twice.
func (b *Client) callOnce(ctx context.Context, request bus.Message) (bus.Message, error) {
	s := b.newShipment([]bus.Message{request})
	reply, err := b.callOn(ctx, &b.requests, s)
	switch o := Objection(err); {
	case err == nil || s.parcels[0].fate != inDoubt:
	case b.Life.Err() != nil:
		err = wayBackGone(bus.ErrClosed)
	case o != nil: // it may have been another's request that closed the channel
		err = wayBackGone(o)
	}
	return reply, err
}

func (b *Client) callOn(ctx context.Context, l *sharedChannel[*requestChannel], s shipment) (bus.Message, error) {
	request := &s.msgs[0]
	for {
		ch, replies, err := b.requestRoute(ctx, l, request)
		if errors.Is(err, errStartOver) {
			continue
		}
		if err != nil {
			return bus.Message{}, s.result(err)
		}
		waiter := make(chan answer, 1)
		if !replies.expect(request.CorrelationID, waiter) {
			continue
		}
		request.ReplyTo = replies.address
		err = b.send(ctx, ch.confirmChannel, s)
		if s.parcels[0].fate == stored {
			return replies.await(ctx, request.CorrelationID, waiter)
		}
		// A reply can overtake the confirm, and is the better proof.
		if replies.forget(request.CorrelationID) == nil {
			if reply, err := replies.await(ctx, request.CorrelationID, waiter); err == nil {
				return reply, nil
			}
		}
		unwritten := s.parcels[0].fate == notSent && ch.IsClosed()
		if !unwritten && (err == nil || Objection(err) != nil || !ch.Conn.Gone() || request.Transient) {
			return bus.Message{}, s.result(err)
		}
	}
}

var errStartOver = errors.New("the connection was lost")

// requestRoute returns the way out for a request, and the way back.
func (b *Client) requestRoute(ctx context.Context, l *sharedChannel[*requestChannel], request *bus.Message) (*requestChannel, *wayBack, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	ch, err := l.get(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := b.vet(ctx, ch.Conn, request); err != nil {
		if ch.Conn.Gone() {
			err = errStartOver
		}
		return nil, nil, err
	}
	if ch.replies != nil {
		return ch, ch.replies, nil
	}
	replies, err := b.replyQueue.get(ctx)
	return ch, replies, err
}

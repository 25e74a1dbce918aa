package transport

import (
	"context"
	"errors"
	"fmt"

	"github.com/nijn/nijn/bus"
)

// storedChannel sends the requests that are confirmed. The others have a
// channel of their own, so that they do not pay for confirms.
type storedChannel struct {
	*confirmChannel
	// replies is this same channel, as direct reply-to demands. Under a prefix
	// it is nil, and the reply queue of the transient calls serves.
	replies *callChannel
}

func (b *Client) openStoredChannel(conn *Connection) (*storedChannel, error) {
	ch, err := b.openConfirmChannel(conn)
	if err != nil {
		return nil, err
	}
	s := &storedChannel{confirmChannel: ch}
	if b.settings.Prefix == "" {
		s.replies, err = b.listenForReplies(ch.Channel, directReplyTo)
	}
	return s, err
}

// callStored sends request until the broker has answered for it, then waits for the reply.
func (b *Client) callStored(ctx context.Context, request bus.Message) (bus.Message, error) {
	s := b.newShipment([]bus.Message{request})
	reply, err := b.callOn(ctx, &b.storedCalls, s)
	if s.parcels[0].fate == inDoubt && Objection(err) != nil {
		// Someone's request closed the shared channel. Alone, we learn if it was ours.
		alone := &sharedChannel[*storedChannel]{link: b.sending, open: b.openStoredChannel}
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

// callOnce sends a transient request with a confirm, and never twice.
func (b *Client) callOnce(ctx context.Context, request bus.Message) (bus.Message, error) {
	// A lack of channels is to show at the first call, and not under load.
	if _, err := b.calls.get(ctx); err != nil {
		return bus.Message{}, unsent(err)
	}
	s := b.newShipment([]bus.Message{request})
	reply, err := b.callOn(ctx, &b.storedCalls, s)
	switch o := Objection(err); {
	case err == nil || s.parcels[0].fate != inDoubt:
	case b.Life.Err() != nil:
		err = wayBackGone(bus.ErrClosed)
	case o != nil: // it may have been another's request that closed the channel
		err = wayBackGone(o)
	}
	return reply, err
}

func (b *Client) callOn(ctx context.Context, l *sharedChannel[*storedChannel], s shipment) (bus.Message, error) {
	request := &s.msgs[0]
	for {
		ch, replies, err := b.storedRoute(ctx, l, request)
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

// storedRoute returns the way out for a confirmed request, and the way back.
func (b *Client) storedRoute(ctx context.Context, l *sharedChannel[*storedChannel], request *bus.Message) (*storedChannel, *callChannel, error) {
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
	replies, err := b.calls.get(ctx)
	return ch, replies, err
}

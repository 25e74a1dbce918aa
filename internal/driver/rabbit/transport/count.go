package transport

import (
	"context"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// countTimeout is how long the broker waits for a busy quorum queue's counts.
// After that it answers with zeros, so late zeros are asked for again.
const countTimeout = 250 * time.Millisecond

// Count returns how many messages wait in a queue, and how many consumers it
// has. A missing queue is [bus.ErrNoRoute].
func (b *Client) Count(ctx context.Context, conn *Connection, queue string) (amqp.Queue, error) {
	return b.count(ctx, queue, func() (*Channel, func(), error) {
		ch, err := conn.OpenChannel()
		return ch, func() { _ = ch.Close() }, err
	})
}

// CountOn is Count on a channel of the caller's, which a missing queue closes.
// It holds asking for its requests, and may change the prefetch of later subscriptions.
func (b *Client) CountOn(ctx context.Context, ch *Channel, asking sync.Locker, queue string) (amqp.Queue, error) {
	return b.count(ctx, queue, func() (*Channel, func(), error) {
		asking.Lock()
		return ch, asking.Unlock, nil
	})
}

func (b *Client) count(ctx context.Context, queue string, take func() (ch *Channel, release func(), err error)) (amqp.Queue, error) {
	full := b.Names.Full(queue)
	if len(full) > bus.MaxName {
		return amqp.Queue{}, fmt.Errorf("%w: no queue's name has more than %d bytes", bus.ErrNoRoute, bus.MaxName)
	}
	ctx, cancel := wait.Bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	var state amqp.Queue
	err := b.Await(ctx, func() error {
		ch, release, err := take()
		if err != nil {
			return err
		}
		defer release()
		for ctx.Err() == nil {
			asked := time.Now()
			state, err = ch.QueueDeclarePassive(full, true, false, false, false, nil)
			if err != nil || state.Messages+state.Consumers > 0 || time.Since(asked) < countTimeout {
				return err
			}
			// On a slow link every answer is late. A request that the queue has no part in tells.
			took, probed := time.Since(asked), time.Now()
			if err := ch.Qos(1, 0, false); err != nil {
				return err
			}
			if link := time.Since(probed); link > countTimeout/2 && took-link < countTimeout/2 {
				return nil
			}
		}
		return ctx.Err()
	})
	if o := Objection(err); o != nil && o.Code == amqp.NotFound {
		return amqp.Queue{}, fmt.Errorf("%w: queue %q does not exist", bus.ErrNoRoute, full)
	} else if err != nil {
		return amqp.Queue{}, fmt.Errorf("look at queue %q: %w", full, err)
	}
	return state, nil
}

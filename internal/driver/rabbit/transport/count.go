package transport

import (
	"context"
	"fmt"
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
	full := b.Names.Full(queue)
	if len(full) > bus.MaxName {
		return amqp.Queue{}, fmt.Errorf("%w: no queue's name has more than %d bytes", bus.ErrNoRoute, bus.MaxName)
	}
	ctx, cancel := wait.Bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	var state amqp.Queue
	err := b.Await(ctx, func() error {
		ch, err := conn.OpenChannel()
		if err != nil {
			return err
		}
		defer ch.Close()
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

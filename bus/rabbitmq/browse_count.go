package rabbitmq

import (
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// countTimeout is how long the broker waits for a busy quorum queue's counts.
// After that it answers with zeros, so late zeros are asked for again.
const countTimeout = 250 * time.Millisecond

// Count returns how many messages wait in a queue, and how many consumers it
// has. A missing queue is [bus.ErrNoRoute].
func (b *Bus) Count(ctx context.Context, queue string) (ready, consumers int, err error) {
	conn, err := b.receiving.get(ctx)
	if err != nil {
		return 0, 0, err
	}
	state, err := b.inspect(ctx, conn, queue)
	return state.Messages, state.Consumers, err
}

func (b *Bus) inspect(ctx context.Context, conn *connection, queue string) (amqp.Queue, error) {
	full := b.names.Full(queue)
	if len(full) > bus.MaxName {
		return amqp.Queue{}, fmt.Errorf("%w: no queue's name has more than %d bytes", bus.ErrNoRoute, bus.MaxName)
	}
	ctx, cancel := bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	var state amqp.Queue
	err := b.await(ctx, func() error {
		ch, err := conn.openChannel()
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
	if o := objection(err); o != nil && o.Code == amqp.NotFound {
		return amqp.Queue{}, fmt.Errorf("%w: queue %q does not exist", bus.ErrNoRoute, full)
	} else if err != nil {
		return amqp.Queue{}, fmt.Errorf("look at queue %q: %w", full, err)
	}
	return state, nil
}

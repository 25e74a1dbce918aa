package rabbitmq

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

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
		state, err = ch.QueueDeclarePassive(full, true, false, false, false, nil)
		return err
	})
	if o := objection(err); o != nil && o.Code == amqp.NotFound {
		return amqp.Queue{}, fmt.Errorf("%w: queue %q does not exist", bus.ErrNoRoute, full)
	} else if err != nil {
		return amqp.Queue{}, fmt.Errorf("look at queue %q: %w", full, err)
	}
	return state, nil
}

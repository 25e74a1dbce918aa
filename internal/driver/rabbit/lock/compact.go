package lock

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

const entryName = "nijn.Entry"

// Compact implements [bus.Bus.Compact].
func Compact(ctx context.Context, client *transport.Client, queue string, entry []byte, merge func([][]byte) []byte) error {
	if client.Blocked() {
		return fmt.Errorf("%w: it blocks publishers", bus.ErrUnavailable)
	}
	c := compaction{client, queue}
	// The entry goes first, so that it counts even if the queue's holder never lets go.
	err := c.add(ctx, "", entry)
	if err == nil {
		err = client.Insist(ctx, func(conn *transport.Connection) error {
			return client.Await(ctx, func() error { return c.run(ctx, conn, entry, merge) })
		})
	}
	if err != nil {
		return fmt.Errorf("queue %q: %w", client.Names.Full(queue), transport.Refused(err))
	}
	return nil
}

type compaction struct {
	client *transport.Client
	queue  string
}

func (c compaction) add(ctx context.Context, id string, entry []byte) error {
	return c.client.Publish(ctx, bus.Message{RoutingKey: c.queue, Name: entryName, ID: id, Body: entry})
}

func (c compaction) run(ctx context.Context, conn *transport.Connection, entry []byte, merge func([][]byte) []byte) error {
	ch, err := conn.OpenChannel()
	if err != nil {
		return err
	}
	defer ch.Close()
	if err := ch.Qos(math.MaxUint16, 0, false); err != nil {
		return err
	}
	incoming, err := ch.Consume(c.client.Names.Full(c.queue), "", false, false, false, false, nil)
	if err != nil {
		return err
	}

	// The first delivery shows that the queue is ours. The entry, added once
	// more, then shows where it ends.
	var entries [][]byte
	var last amqp.Delivery
	for end, open := rand.Text(), true; last.MessageId != end; {
		select {
		case last, open = <-incoming:
		case <-ctx.Done():
			return ctx.Err()
		}
		if !open {
			return ch.WhyEnded()
		}
		if entries = append(entries, last.Body); len(entries) == 1 {
			if err := c.add(ctx, end, entry); err != nil {
				return err
			}
		}
	}
	if err := c.add(ctx, "", merge(entries)); err != nil {
		return err
	}
	return ch.Ack(last.DeliveryTag, true)
}

package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

const entryName = "nijn.Entry"

// Compact implements [bus.Bus.Compact].
func Compact(ctx context.Context, client *transport.Client, queue string, entry []byte, merge func([][]byte) []byte) error {
	if err := (compaction{client, queue}).carryOut(ctx, entry, merge); err != nil {
		return fmt.Errorf("queue %q: %w", client.Names.Full(queue), transport.Refused(err))
	}
	return nil
}

type compaction struct {
	client *transport.Client
	queue  string
}

func (c compaction) carryOut(ctx context.Context, entry []byte, merge func([][]byte) []byte) error {
	if merge == nil {
		return c.client.PublishLast(ctx, c.message("", entry))
	}
	if c.client.Blocked() {
		return fmt.Errorf("%w: it blocks publishers", bus.ErrUnavailable)
	}
	// The entry goes first, so that it counts even if the queue's holder never lets go.
	// A queue that a policy keeps full takes it once it has been read.
	if err := c.client.Publish(ctx, c.message("", entry)); err != nil && !isFull(err) {
		return err
	}
	return c.client.Insist(ctx, func(conn *transport.Connection) error {
		return c.client.Await(ctx, func() error { return c.run(ctx, conn, entry, merge) })
	})
}

func isFull(err error) bool { return errors.As(err, new(*bus.RefusedError)) }

// addOnceRead waits for the room that reading the queue makes.
func (c compaction) addOnceRead(ctx context.Context, m bus.Message) error {
	for retries := transport.NewBackoff(); ; retries.Wait(ctx) {
		if err := c.client.Publish(ctx, m); !isFull(err) {
			return err
		}
	}
}

func (c compaction) message(id string, entry []byte) bus.Message {
	return bus.Message{RoutingKey: c.queue, Name: entryName, ID: id, Body: entry}
}

func (c compaction) run(ctx context.Context, conn *transport.Connection, entry []byte, merge func([][]byte) []byte) error {
	ch, err := conn.BorrowChannel(ctx)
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
		c.client.Unfold(&last)
		if entries = append(entries, last.Body); len(entries) == 1 {
			if err := c.addOnceRead(ctx, c.message(end, entry)); err != nil {
				return err
			}
		}
	}
	if err := c.addOnceRead(ctx, c.message("", merge(entries))); err != nil {
		return err
	}
	return ch.Ack(last.DeliveryTag, true)
}

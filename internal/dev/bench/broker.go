package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/listener"
)

// broker prepares and counts the queues, outside the timed part of a run.
type broker struct {
	url  string
	conn *amqp.Connection
	ch   *amqp.Channel

	recordedFrom time.Time // when the stream began to fill
}

func dialBroker(url string) (*broker, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &broker{url: url, conn: conn, ch: ch}, nil
}

// reset makes the queues anew, so that no run inherits another's log on disk.
// nijn declares them for everyone, which gives all the same arguments.
func (b *broker) reset(ctx context.Context) error {
	for _, queue := range []string{eventQueue, commandQueue} {
		if _, err := b.ch.QueueDelete(queue, false, false, false); err != nil {
			return err
		}
	}
	h, err := builder(b.url).AddListeners(listener.Of[oneAtATime](), listener.Of[pricing]()).CreateHost()
	if err != nil {
		return err
	}
	return errors.Join(h.RegisterListeners(ctx), h.Close())
}

// fill leaves a backlog of n events.
func (b *broker) fill(ctx context.Context, n int) error {
	// In a profile, this is not the contender's work.
	pprof.SetGoroutineLabels(context.Background())
	defer pprof.SetGoroutineLabels(ctx)

	c, err := openNijn(b.url)
	if err != nil {
		return err
	}
	defer c.Close()
	for batch := range slices.Chunk(newOrders(n), 1000) {
		if err := c.Publish(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// expect fails unless the queue comes to hold n messages. It waits for the
// consumers to go, because the count leaves out what they have not acknowledged.
func (b *broker) expect(ctx context.Context, queue string, n int) error {
	_, err := backoff.Retry(ctx, func() (amqp.Queue, error) {
		q, err := b.ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil {
			return q, backoff.Permanent(err)
		}
		if q.Messages != n || q.Consumers != 0 {
			err = fmt.Errorf("queue %q has %d messages and %d consumers, want %d and 0", queue, q.Messages, q.Consumers, n)
		}
		return q, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(3*time.Second))
	return err
}

func (b *broker) checkFirstEvent() error {
	d, ok, err := b.ch.Get(eventQueue, true)
	if !ok {
		return errors.Join(errors.New("there is no event to check"), err)
	}
	return checkEvent(d)
}

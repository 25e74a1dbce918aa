package main

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/rabbitpubsub"
	"golang.org/x/sync/errgroup"
)

// gocloudPrefetch holds more than two of its largest fetches, of 3,000. A fetch
// that the prefetch cannot fill waits 50 ms, and holds up the acks meanwhile.
const gocloudPrefetch = 8192

// gocloudKey is the metadata that becomes the routing key. It is not sent as a header.
const gocloudKey = "key"

var errNoCommands = errors.New("gocloud.dev has no request and reply")

// gocloud is gocloud.dev's rabbitpubsub, which always publishes as mandatory and waits for confirms.
type gocloud struct {
	closers
	conn     *amqp.Connection
	topic    *pubsub.Topic
	metadata map[string]string
}

func openGocloud(url string) (client, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	topic := rabbitpubsub.OpenTopic(conn, exchange, &rabbitpubsub.TopicOptions{KeyName: gocloudKey})
	shutdown := func() error { return topic.Shutdown(context.Background()) }
	return &gocloud{closers{conn.Close, shutdown}, conn, topic, map[string]string{gocloudKey: eventKey}}, nil
}

func (c *gocloud) Publish(ctx context.Context, orders []order) error {
	if len(orders) == 1 {
		return c.publish(ctx, &orders[0])
	}
	// It has no call for a batch, but merges the calls that wait at one time.
	var calls errgroup.Group
	for i := range orders {
		calls.Go(func() error { return c.publish(ctx, &orders[i]) })
	}
	return calls.Wait()
}

func (c *gocloud) publish(ctx context.Context, o *order) error {
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return c.topic.Send(ctx, &pubsub.Message{Body: body, Metadata: c.metadata, BeforeSend: func(as func(any) bool) error {
		var p *amqp.Publishing
		if !as(&p) {
			return errors.New("rabbitpubsub gave no access to the properties")
		}
		*p = eventPublishing(uuid.NewString(), body)
		return nil
	}})
}

func (c *gocloud) Consume(workers int, handle func(order)) error {
	sub := rabbitpubsub.OpenSubscription(c.conn, eventQueue, &rabbitpubsub.SubscriptionOptions{PrefetchCount: new(gocloudPrefetch)})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	faults := make([]error, workers)
	for i := range workers {
		running.Go(func() {
			for faults[i] == nil {
				faults[i] = receive(ctx, sub, handle)
			}
			if errors.Is(faults[i], context.Canceled) {
				faults[i] = nil
			}
		})
	}
	c.onClose(func() error {
		cancel()
		running.Wait()
		return errors.Join(errors.Join(faults...), sub.Shutdown(context.Background()), letAcksLand())
	})
	return nil
}

func receive(ctx context.Context, sub *pubsub.Subscription, handle func(order)) error {
	m, err := sub.Receive(ctx)
	if err != nil {
		return err
	}
	var o order
	if err := json.Unmarshal(m.Body, &o); err != nil {
		return err
	}
	handle(o)
	m.Ack()
	return nil
}

func (*gocloud) Serve(func(order) order) error { return errNoCommands }

func (*gocloud) Send(context.Context, order) (order, error) { return order{}, errNoCommands }

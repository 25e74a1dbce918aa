package main

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill"
	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/components/requestreply"
	"github.com/ThreeDotsLabs/watermill/message"
)

type watermillClient struct {
	closers
	url           string
	single, batch message.Publisher
	commands      *cqrs.CommandBus
	backend       requestreply.Backend[order]
}

func openWatermill(url string) (_ client, err error) {
	c := &watermillClient{url: url}
	// A channel is held until its confirm arrives, so each goroutine needs one.
	if c.single, err = c.publisher(exchange, wamqp.PublishConfig{ConfirmDelivery: true, Mandatory: true, ChannelPoolSize: manyCallers}); err != nil {
		return nil, err
	}
	// With confirms, Watermill waits for each message of a batch in turn. A transaction waits once.
	c.batch, err = c.publisher(exchange, wamqp.PublishConfig{Transactional: true, Mandatory: true, ChannelPoolSize: 1})
	return c, err
}

func (c *watermillClient) publisher(exchange string, settings wamqp.PublishConfig) (message.Publisher, error) {
	config := watermillConfig(c.url, exchange)
	settings.GenerateRoutingKey = config.Publish.GenerateRoutingKey
	config.Publish = settings
	p, err := wamqp.NewPublisher(config, watermill.NopLogger{})
	if err == nil {
		c.onClose(p.Close)
	}
	return p, err
}

func (c *watermillClient) subscriber(prefetch int) (message.Subscriber, error) {
	config := watermillConfig(c.url, "")
	config.Consume.Qos.PrefetchCount = prefetch
	s, err := wamqp.NewSubscriber(config, watermill.NopLogger{})
	if err == nil {
		c.onClose(s.Close)
	}
	return s, err
}

func (c *watermillClient) Publish(_ context.Context, orders []order) error {
	messages := make([]*message.Message, len(orders))
	for i := range orders {
		body, err := json.Marshal(&orders[i])
		if err != nil {
			return err
		}
		messages[i] = message.NewMessage(watermill.NewUUID(), body)
	}
	if len(messages) == 1 {
		return c.single.Publish(eventKey, messages...)
	}
	return c.batch.Publish(eventKey, messages...)
}

func (c *watermillClient) Consume(workers int, handle func(order)) error {
	defer c.onClose(letAcksLand)
	return c.route(workers, func(r *message.Router, name string, s message.Subscriber) error {
		r.AddConsumerHandler(name, eventQueue, s, func(m *message.Message) error {
			var o order
			err := json.Unmarshal(m.Payload, &o)
			if err == nil {
				handle(o)
			}
			return err
		})
		return nil
	})
}

// route adds a handler for each worker, because a subscription gives out one message at a time.
func (c *watermillClient) route(workers int, add func(r *message.Router, name string, s message.Subscriber) error) error {
	s, err := c.subscriber(peerPrefetch / workers)
	if err != nil {
		return err
	}
	r, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	for i := range workers {
		if err := add(r, strconv.Itoa(i), s); err != nil {
			return err
		}
	}
	var acks lastAcks
	r.AddMiddleware(acks.watch)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- r.Run(ctx) }()
	select {
	case err := <-stopped:
		stop()
		return err
	case <-r.Running():
	}
	c.onClose(func() error {
		acks.wait()
		stop() // closes the channels first; r.Close cuts the connection, and the broker drops the last acks
		return <-stopped
	})
	return nil
}

// lastAcks waits for each handler's last ack, which a closing subscriber could turn into a nack.
type lastAcks struct {
	mu       sync.Mutex
	handlers []*atomic.Value
}

func (a *lastAcks) watch(next message.HandlerFunc) message.HandlerFunc {
	last := new(atomic.Value)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.handlers = append(a.handlers, last)
	return func(m *message.Message) ([]*message.Message, error) {
		last.Store(m.Context()) // it ends once the ack is written
		return next(m)
	}
}

func (a *lastAcks) wait() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, last := range a.handlers {
		if ctx, ok := last.Load().(context.Context); ok {
			<-ctx.Done()
		}
	}
}

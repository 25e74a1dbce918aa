package main

import (
	"context"

	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/components/requestreply"
	"github.com/ThreeDotsLabs/watermill/message"
)

func (c *watermillClient) Serve(handle func(order) order) error {
	// As with nijn, neither commands nor replies wait for a confirm.
	requests, err := c.publisher("", wamqp.PublishConfig{Mandatory: true, ChannelPoolSize: 1})
	if err != nil {
		return err
	}
	marshaler := cqrs.JSONMarshaler{GenerateName: func(any) string { return commandName }}
	c.commands, err = cqrs.NewCommandBusWithConfig(requests, cqrs.CommandBusConfig{
		GeneratePublishTopic: func(cqrs.CommandBusGeneratePublishTopicParams) (string, error) { return commandQueue, nil },
		Marshaler:            marshaler,
	})
	if err != nil {
		return err
	}
	if c.backend, err = c.replyBackend(); err != nil {
		return err
	}
	return c.route(commandWorkers, func(r *message.Router, name string, s message.Subscriber) error {
		processor, err := cqrs.NewCommandProcessorWithConfig(r, cqrs.CommandProcessorConfig{
			GenerateSubscribeTopic: func(cqrs.CommandProcessorGenerateSubscribeTopicParams) (string, error) { return commandQueue, nil },
			SubscriberConstructor:  func(cqrs.CommandProcessorSubscriberConstructorParams) (message.Subscriber, error) { return s, nil },
			Marshaler:              marshaler,
		})
		if err != nil {
			return err
		}
		return processor.AddHandlers(requestreply.NewCommandHandlerWithResult(name, c.backend,
			func(_ context.Context, o *order) (order, error) { return handle(*o), nil }))
	})
}

// replyBackend feeds all calls from one subscription. Given an AMQP subscriber,
// requestreply would open a channel and a consumer for each call.
func (c *watermillClient) replyBackend() (requestreply.Backend[order], error) {
	out, err := c.publisher("", wamqp.PublishConfig{ChannelPoolSize: 1})
	if err != nil {
		return nil, err
	}
	in, err := c.subscriber(peerPrefetch)
	if err != nil {
		return nil, err
	}
	replies, err := in.Subscribe(context.Background(), replyQueue)
	if err != nil {
		return nil, err
	}
	calls := new(replySubscriber)
	go func() { // ends when Close closes the subscriber
		for m := range replies {
			m.Ack()
			calls.deliver(m.Metadata.Get(requestreply.OperationIDMetadataKey), m)
		}
	}()
	return requestreply.NewPubSubBackend(requestreply.PubSubBackendConfig{
		Publisher:              out,
		GeneratePublishTopic:   func(requestreply.PubSubBackendPublishParams) (string, error) { return replyQueue, nil },
		SubscriberConstructor:  func(requestreply.PubSubBackendSubscribeParams) (message.Subscriber, error) { return calls, nil },
		GenerateSubscribeTopic: func(p requestreply.PubSubBackendSubscribeParams) (string, error) { return string(p.OperationID), nil },
	}, requestreply.BackendPubsubJSONMarshaler[order]{})
}

// replySubscriber has a topic for each call.
type replySubscriber struct {
	closers
	mailboxes[*message.Message]
}

func (s *replySubscriber) Subscribe(_ context.Context, operationID string) (<-chan *message.Message, error) {
	return s.open(operationID), nil
}

func (c *watermillClient) Send(ctx context.Context, o order) (order, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	reply, err := requestreply.SendWithReply(ctx, c.commands, c.backend, &o)
	if err != nil {
		return order{}, err
	}
	return reply.HandlerResult, reply.Error
}

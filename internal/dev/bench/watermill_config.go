package main

import (
	"github.com/ThreeDotsLabs/watermill"
	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/components/requestreply"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"
)

// replyQueue stands in for direct reply-to, which Watermill cannot use: that
// needs one channel to both publish and consume, without acks.
const replyQueue = "replies"

// watermillConfig reads a topic as a routing key when publishing, and as a queue when subscribing.
func watermillConfig(url, exchange string) wamqp.Config {
	config := wamqp.NewDurableQueueConfig(url)
	config.Exchange.GenerateName = wamqp.GenerateExchangeNameConstant(exchange)
	config.Marshaler = sameWire{}
	config.TopologyBuilder = onlyReplyQueue{}
	return config
}

// onlyReplyQueue leaves alone the exchange and queues that all contenders share.
type onlyReplyQueue struct{}

func (onlyReplyQueue) ExchangeDeclare(*amqp.Channel, string, wamqp.Config) error { return nil }

func (onlyReplyQueue) BuildTopology(ch *amqp.Channel, p wamqp.BuildTopologyParams, _ wamqp.Config, _ watermill.LoggerAdapter) (err error) {
	if p.QueueName == replyQueue {
		_, err = ch.QueueDeclare(replyQueue, false, false, true, false, nil)
	}
	return err
}

// sameWire sends the properties that the others send, and no more. The default
// marshaler would add headers, and refuse those that are not strings.
type sameWire struct{}

// cqrsName is the metadata key under which cqrs keeps a command's name.
const cqrsName = "name"

func (sameWire) Marshal(m *message.Message) (amqp.Publishing, error) {
	operationID := m.Metadata.Get(requestreply.OperationIDMetadataKey)
	switch {
	case operationID == "":
		return eventPublishing(m.UUID, m.Payload), nil
	case m.Metadata.Get(cqrsName) == commandName:
		return commandPublishing(operationID, replyQueue, m.Payload), nil
	}
	return replyPublishing(m.UUID, operationID, m.Payload), nil
}

func (sameWire) Unmarshal(d amqp.Delivery) (*message.Message, error) {
	m := message.NewMessage(d.MessageId, d.Body)
	if d.Type != eventName {
		m.Metadata.Set(cqrsName, d.Type)
		m.Metadata.Set(requestreply.OperationIDMetadataKey, d.CorrelationId)
	}
	return m, nil
}

package main

import (
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// These repeat nijn's defaults and the tags in nijn.go, for the peers.
const (
	exchange       = "nijn"
	eventKey       = "order.placed"
	eventName      = "orderPlaced"
	eventQueue     = "events"
	commandName    = "priceOrder"
	replyName      = "nijn.Reply"
	commandQueue   = "commands"
	commandTimeout = 5 * time.Second
	commandWorkers = 32
	contentType    = "application/json"
)

// peerPrefetch is four times nijn's default, so that no peer waits for messages.
const peerPrefetch = 1024

// order is the body of every event, command and reply.
type order struct {
	ID       int64
	Customer string
	Email    string
	Country  string
	Cents    int64
	Weight   float64
	Express  bool
	Items    []string
	Note     string
}

const (
	bodySize = 256
	// firstID gives all ids ten digits, and so all bodies one size.
	firstID = 1_000_000_000
)

func newOrders(n int) []order {
	orders, items := make([]order, n), []string{"SKU-10001", "SKU-10002", "SKU-10003"}
	for i := range orders {
		orders[i] = order{
			ID: firstID + int64(i), Customer: "customer-000042", Email: "orders@example.com", Country: "NL",
			Cents: 129950, Weight: 12.75, Express: true, Items: items,
			Note: "Leave the parcel at the back door, by the old red shed, and ring.",
		}
	}
	return orders
}

// eventPublishing has the properties that nijn gives an event.
func eventPublishing(id string, body []byte) amqp.Publishing {
	now := time.Now()
	return amqp.Publishing{
		Type: eventName, MessageId: id, CorrelationId: id, Timestamp: now, DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{bus.HeaderTime: now.UnixNano()}, ContentType: contentType, Body: body,
	}
}

// commandPublishing has the properties that nijn gives a command.
func commandPublishing(id, replyTo string, body []byte) amqp.Publishing {
	p := eventPublishing(id, body)
	p.Type, p.ReplyTo, p.DeliveryMode = commandName, replyTo, amqp.Transient
	p.Expiration = strconv.FormatInt(commandTimeout.Milliseconds(), 10)
	p.Headers[bus.HeaderDeadline] = p.Timestamp.Add(commandTimeout).UnixNano()
	return p
}

// replyPublishing has the properties that nijn gives a reply.
func replyPublishing(id, correlationID string, body []byte) amqp.Publishing {
	return amqp.Publishing{
		Type: replyName, MessageId: id, CorrelationId: correlationID, Timestamp: time.Now(), DeliveryMode: amqp.Transient,
		ContentType: contentType, Body: body,
	}
}

// checkEvent stops a contender from winning by sending less than the others.
func checkEvent(d amqp.Delivery) error {
	_, timed := d.Headers[bus.HeaderTime].(int64)
	if len(d.Body) != bodySize || d.Type != eventName || d.ContentType != contentType || d.DeliveryMode != amqp.Persistent ||
		d.MessageId == "" || d.CorrelationId == "" || d.Timestamp.IsZero() || !timed {
		return fmt.Errorf("want a persistent JSON %s of %d bytes with ids and times; got %d bytes in %+v", eventName, bodySize, len(d.Body), d)
	}
	return nil
}

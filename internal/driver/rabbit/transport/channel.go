package transport

import (
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// Channel is an AMQP channel that remembers why it closed.
type Channel struct {
	*amqp.Channel
	Conn *Connection
	// Reason waits until the channel has closed.
	Reason func() *amqp.Error

	mu         sync.RWMutex
	closing    bool
	afterClose func() // set if it is borrowed
}

func newChannel(c *Connection, ch *amqp.Channel) *Channel {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	channel := &Channel{Channel: ch, Conn: c}
	channel.Reason = sync.OnceValue(func() *amqp.Error {
		reason := <-closed
		if reason == nil {
			return amqp.ErrClosed
		}
		if reason.Code == amqp.NotFound {
			c.exchanges.forget() // one of them may have been deleted
		}
		c.bodies.learn(reason)
		c.rights.learn(reason, channel.afterClose == nil)
		return reason
	})
	return channel
}

// Close stops the acks first. The client would send them behind its goodbye,
// for which the broker drops the whole connection.
func (c *Channel) Close() error {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()
	if c.afterClose != nil {
		defer c.afterClose()
	}
	return c.Channel.Close()
}

// Ack does nothing once Close has begun.
func (c *Channel) Ack(tag uint64, multiple bool) error {
	return c.unlessClosing(func() error { return c.Channel.Ack(tag, multiple) })
}

// Nack does nothing once Close has begun.
func (c *Channel) Nack(tag uint64, multiple, requeue bool) error {
	return c.unlessClosing(func() error { return c.Channel.Nack(tag, multiple, requeue) })
}

func (c *Channel) unlessClosing(send func() error) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.closing {
		return amqp.ErrClosed
	}
	return send()
}

var errCancelled = errors.New("the broker cancelled the consumer, as it does when a queue is deleted")

// WhyEnded explains why a consumer's deliveries have ended unasked.
func (c *Channel) WhyEnded() error {
	if c.IsClosed() {
		return c.Reason()
	}
	return errCancelled
}

// Objection returns the broker's reason if err says that it closed one channel
// over something that was asked there. Any other error is part of an outage.
func Objection(err error) *amqp.Error {
	var e *amqp.Error
	if errors.As(err, &e) && e.Server && e.Code >= amqp.AccessRefused && e.Code <= amqp.PreconditionFailed {
		return e
	}
	return nil
}

// Refused makes an [Objection] match [bus.ErrRefused], and says how to get a
// right that is missing. Any other error comes back as it is.
func Refused(err error) error {
	switch o := Objection(err); {
	case o == nil || errors.Is(err, bus.ErrRefused):
		return err
	case o.Code == amqp.AccessRefused:
		return fmt.Errorf(`%w: %w; "nijn permissions" prints the rights that this version of the service needs`, bus.ErrRefused, err)
	}
	return fmt.Errorf("%w: %w", bus.ErrRefused, err)
}

package rabbitmq

import (
	"context"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// directReplyTo is the broker's pseudo-queue for replies. It delivers to the
// channel that sent the request, and stores nothing.
const directReplyTo = "amq.rabbitmq.reply-to"

// callChannel sends requests and receives their replies.
type callChannel struct {
	*channel

	mu      sync.Mutex
	waiting map[string]chan<- answer // by correlation id; nil once the channel has closed
}

type answer struct {
	reply bus.Message
	err   error
}

func (b *Bus) openCallChannel(conn *connection) (*callChannel, error) {
	ch, err := conn.openChannel()
	if err != nil {
		return nil, err
	}
	replies, err := ch.Consume(directReplyTo, "", true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	c := &callChannel{channel: ch, waiting: map[string]chan<- answer{}}
	returns := ch.NotifyReturn(make(chan amqp.Return))
	b.spawn(func() {
		for r := range returns {
			c.answer(r.CorrelationId, answer{err: bus.ErrNoRoute})
		}
	})
	b.spawn(func() {
		for d := range replies {
			c.answer(d.CorrelationId, answer{reply: fromDelivery(&d)})
		}
		_ = ch.Close() // in case only the consumer was cancelled
		cause := error(ch.reason())
		if b.life.Err() != nil {
			cause = bus.ErrClosed
		}
		c.failAll(fmt.Errorf("%w: the way back for the reply is gone: %w", bus.ErrUnknownOutcome, cause))
	})
	return c, nil
}

func (c *callChannel) expect(id string, waiter chan<- answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting != nil {
		c.waiting[id] = waiter
	}
	return c.waiting != nil
}

func (c *callChannel) forget(id string) chan<- answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiter := c.waiting[id]
	delete(c.waiting, id)
	return waiter
}

func (c *callChannel) answer(id string, a answer) {
	if waiter := c.forget(id); waiter != nil {
		waiter <- a
	}
}

func (c *callChannel) failAll(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, waiter := range c.waiting {
		waiter <- answer{err: err}
	}
	c.waiting = nil
}

// Call implements [bus.Bus]. A request is never sent twice: if the connection
// breaks before the reply, the call fails with [bus.ErrUnknownOutcome].
func (b *Bus) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	if err := request.Check(b.settings.MaxBody); err != nil {
		return bus.Message{}, err
	}
	ctx, cancel := bounded(ctx, b.settings.CommandTimeout)
	defer cancel()
	request.ReplyTo = directReplyTo
	for {
		if err := ctx.Err(); err != nil {
			return bus.Message{}, unsent(err)
		}
		ch, err := b.calls.get(ctx)
		if err == nil {
			err = ch.conn.admit(ctx)
		}
		if err != nil {
			return bus.Message{}, unsent(err)
		}
		waiter := make(chan answer, 1)
		if !ch.expect(request.CorrelationID, waiter) {
			continue
		}
		if ch.Publish(request.Exchange, request.RoutingKey, true, false, toPublishing(&request)) != nil {
			_ = ch.reason() // nothing was written; once the channel has closed, the lane opens another
			continue
		}
		select {
		case a := <-waiter:
			return a.reply, a.err
		case <-ctx.Done():
			ch.forget(request.CorrelationID)
			return bus.Message{}, fmt.Errorf("%w: no reply: %w", bus.ErrUnknownOutcome, ctx.Err())
		}
	}
}

// Reply implements [bus.Bus].
func (b *Bus) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	reply.Exchange, reply.RoutingKey = "", replyTo
	if err := reply.Check(b.settings.MaxBody); err != nil {
		return err
	}
	ctx, cancel := bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	for {
		ch, err := b.replies.get(ctx)
		if err == nil {
			err = ch.conn.admit(ctx)
		}
		if err != nil {
			return unsent(err)
		}
		if ch.conn.version3() && breaksVersion3(replyTo) {
			return fmt.Errorf("%w: the broker gave out no reply address %q", bus.ErrNoRoute, replyTo)
		}
		if ch.Publish(reply.Exchange, reply.RoutingKey, false, false, toPublishing(&reply)) == nil {
			return nil
		}
		_ = ch.reason() // as in Call
	}
}

// openReplyChannel logs the broker's objections, which no sender of a reply waits for.
func (b *Bus) openReplyChannel(conn *connection) (*channel, error) {
	ch, err := conn.openChannel()
	if err == nil {
		b.spawn(func() {
			if o := objection(ch.reason()); o != nil {
				b.log.Error("RabbitMQ refused a reply", "cause", o.Reason)
			}
		})
	}
	return ch, err
}

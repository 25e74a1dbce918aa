package transport

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// directReplyTo is the broker's pseudo-queue for replies. It delivers to the
// channel that sent the request, and stores nothing.
const directReplyTo = "amq.rabbitmq.reply-to"

// wayBack is a channel that receives replies, and hands each to its caller.
type wayBack struct {
	*Channel
	address string // the ReplyTo that leads here

	mu      sync.Mutex
	waiting map[string]chan<- answer // by correlation id; nil once the channel has closed
}

type answer struct {
	reply bus.Message
	err   error
}

func (b *Client) listenForReplies(ch *Channel, address string) (*wayBack, error) {
	replies, err := ch.Consume(address, "", true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	c := &wayBack{Channel: ch, address: address, waiting: map[string]chan<- answer{}}
	b.Spawn(func() {
		for d := range replies {
			c.answer(d.CorrelationId, answer{reply: b.Read(&d)})
		}
		_ = ch.Close() // in case only the consumer was cancelled
		cause := error(ch.Reason())
		if b.Life.Err() != nil {
			cause = bus.ErrClosed
		}
		c.failAll(wayBackGone(cause))
	})
	return c, nil
}

func wayBackGone(cause error) error {
	return fmt.Errorf("%w: the way back for the reply is gone: %w", bus.ErrUnknownOutcome, cause)
}

func (c *wayBack) expect(id string, waiter chan<- answer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting != nil {
		c.waiting[id] = waiter
	}
	return c.waiting != nil
}

func (c *wayBack) forget(id string) chan<- answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiter := c.waiting[id]
	delete(c.waiting, id)
	return waiter
}

func (c *wayBack) answer(id string, a answer) {
	if waiter := c.forget(id); waiter != nil {
		waiter <- a
	}
}

func (c *wayBack) failAll(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, waiter := range c.waiting {
		waiter <- answer{err: err}
	}
	c.waiting = nil
}

// Call implements [bus.Bus].
func (b *Client) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	if err := b.Names.Check(&request, b.settings.MaxBody); err != nil {
		return bus.Message{}, err
	}
	ctx, cancel := wait.Bounded(ctx, b.settings.CommandTimeout)
	defer cancel()
	if !request.Transient {
		return b.callStored(ctx, request)
	}
	return b.callOnce(ctx, request)
}

func (c *wayBack) await(ctx context.Context, id string, waiter <-chan answer) (bus.Message, error) {
	select {
	case a := <-waiter:
		return a.reply, a.err
	case <-ctx.Done():
		c.forget(id)
		return bus.Message{}, fmt.Errorf("%w: no reply: %w", bus.ErrUnknownOutcome, ctx.Err())
	}
}

// Reply implements [bus.Bus].
func (b *Client) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	reply.Exchange, reply.RoutingKey = "", b.Names.ReplyAddress(replyTo)
	if err := b.Names.Check(&reply, b.settings.MaxBody); err != nil {
		return err
	}
	if b.settings.Prefix != "" && strings.HasPrefix(replyTo, directReplyTo) {
		return fmt.Errorf("%w: direct reply-to is outside the prefix; the caller needs a reply queue that is bound to %q",
			bus.ErrNoRoute, b.Names.Direct())
	}
	b.address(&reply)
	ctx, cancel := wait.Bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	for {
		ch, err := b.replies.get(ctx)
		if err != nil {
			return unsent(err)
		}
		if err := b.clearToSend(ctx, ch.Conn, &reply); err != nil {
			return err
		}
		if ch.Conn.version3() && breaksVersion3(replyTo) {
			return fmt.Errorf("%w: the broker gave out no reply address %q", bus.ErrNoRoute, replyTo)
		}
		if ch.Publish(reply.Exchange, reply.RoutingKey, false, false, toPublishing(&reply)) == nil {
			return nil
		}
		_ = ch.Reason() // as in Call
	}
}

// openReplyChannel logs the broker's objections, which no sender of a reply waits for.
func (b *Client) openReplyChannel(conn *Connection) (*Channel, error) {
	ch, err := conn.OpenChannel()
	if err == nil {
		b.Spawn(func() {
			if o := Objection(ch.Reason()); o != nil {
				b.Log.Error("RabbitMQ refused a reply", "cause", o.Reason)
			}
		})
	}
	return ch, err
}

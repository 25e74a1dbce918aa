package testbus

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// Publish implements [bus.Bus].
func (b *Bus) Publish(ctx context.Context, msgs ...bus.Message) error {
	for i := range msgs {
		if err := b.names.Check(&msgs[i], b.settings.MaxBody); err != nil {
			return err
		}
	}
	return b.connected(ctx, func() error {
		if len(msgs) > 0 && strikes(&b.broker.mishaps.refusals) {
			return fmt.Errorf("%w the messages, as RefuseNextPublish asked", bus.ErrRefused)
		}
		return b.publish(msgs...)
	})
}

func (b *Bus) publish(msgs ...bus.Message) error {
	br := b.broker
	for i := range msgs {
		if name := msgs[i].Exchange; name != "" {
			if _, err := br.exchange(b.names.Full(name)); err != nil {
				return err
			}
		}
	}
	first := len(br.published)
	for i := range msgs {
		br.published = append(br.published, b.write(&msgs[i]))
	}
	var unrouted []int
	for i, m := range br.published[first:] {
		if !br.route(m) {
			unrouted = append(unrouted, i)
		}
	}
	if unrouted != nil {
		return &bus.UnroutedError{Indexes: unrouted}
	}
	return nil
}

// call is a request that waits for its reply.
type call struct {
	caller        *Bus
	correlationID string
	reply         chan bus.Message // closed if none will come
	err           error            // why not
}

func (br *broker) abort(address string, err error) {
	c := br.calls[address]
	delete(br.calls, address)
	c.err = err
	close(c.reply)
}

// Call implements [bus.Bus].
func (b *Bus) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	request.ReplyTo = ""
	if err := b.names.Check(&request, b.settings.MaxBody); err != nil {
		return bus.Message{}, err
	}
	ctx, cancel := wait.Bounded(ctx, b.settings.CommandTimeout)
	defer cancel()
	br := b.broker
	c := &call{caller: b, correlationID: request.CorrelationID, reply: make(chan bus.Message, 1)}
	err := b.connected(ctx, func() error {
		request.ReplyTo = b.names.Full("testbus.reply-to." + strconv.FormatUint(br.nextSerial(), 10))
		err := b.publish(request)
		if err == nil {
			br.calls[request.ReplyTo] = c
		}
		return err
	})
	if err != nil {
		return bus.Message{}, err
	}
	reply, err := c.await(ctx, request.ReplyTo)
	if err != nil && !request.Transient {
		err = fmt.Errorf("%w: %w", bus.ErrPending, err)
	}
	return reply, err
}

func (c *call) await(ctx context.Context, address string) (bus.Message, error) {
	br := c.caller.broker
	select {
	case reply := <-c.reply:
		return reply, c.err
	case <-ctx.Done():
		br.mu.Lock()
		defer br.mu.Unlock()
		delete(br.calls, address)
		return bus.Message{}, fmt.Errorf("%w: no reply came: %w", bus.ErrUnknownOutcome, ctx.Err())
	}
}

// Reply implements [bus.Bus]. The address may also be a queue's name.
func (b *Bus) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	reply.Exchange, reply.RoutingKey = "", b.names.ReplyAddress(replyTo)
	if err := b.names.Check(&reply, b.settings.MaxBody); err != nil {
		return err
	}
	return b.connected(ctx, func() error {
		br := b.broker
		if strikes(&br.mishaps.drops) {
			return nil
		}
		address := b.names.Full(reply.RoutingKey)
		if c, ok := br.calls[address]; ok && c.correlationID == reply.CorrelationID {
			delete(br.calls, address)
			c.reply <- overWire(&reply)
		} else if q, ok := br.queues[address]; ok {
			q.push(b.write(&reply))
		}
		return nil
	})
}

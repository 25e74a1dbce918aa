package testbus

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nijn/nijn/bus"
)

// Publish implements [bus.Bus].
func (b *Bus) Publish(ctx context.Context, msgs ...bus.Message) error {
	for i := range msgs {
		if err := msgs[i].Check(b.settings.MaxBody); err != nil {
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
	first := len(br.published)
	for i := range msgs {
		br.published = append(br.published, new(overWire(&msgs[i])))
	}
	var unrouted []int
	for i, m := range br.published[first:] {
		routed, err := br.route(m)
		if err != nil {
			return err
		}
		if !routed {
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
	if err := request.Check(b.settings.MaxBody); err != nil {
		return bus.Message{}, err
	}
	ctx, cancel := bounded(ctx, b.settings.CommandTimeout)
	defer cancel()
	br := b.broker
	c := &call{caller: b, correlationID: request.CorrelationID, reply: make(chan bus.Message, 1)}
	err := b.connected(ctx, func() error {
		request.ReplyTo = "testbus.reply-to." + strconv.FormatUint(br.nextSerial(), 10)
		err := b.publish(request)
		if err == nil {
			br.calls[request.ReplyTo] = c
		}
		return err
	})
	if err != nil {
		return bus.Message{}, err
	}
	select {
	case reply := <-c.reply:
		return reply, c.err
	case <-ctx.Done():
		br.mu.Lock()
		defer br.mu.Unlock()
		delete(br.calls, request.ReplyTo)
		return bus.Message{}, fmt.Errorf("%w: no reply came: %w", bus.ErrUnknownOutcome, ctx.Err())
	}
}

// Reply implements [bus.Bus]. The address may also be a queue's name.
func (b *Bus) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	reply.Exchange, reply.RoutingKey = "", replyTo
	if err := reply.Check(b.settings.MaxBody); err != nil {
		return err
	}
	return b.connected(ctx, func() error {
		br := b.broker
		if strikes(&br.mishaps.drops) {
			return nil
		}
		if c, ok := br.calls[replyTo]; ok && c.correlationID == reply.CorrelationID {
			delete(br.calls, replyTo)
			c.reply <- overWire(&reply)
		} else if q, ok := br.queues[replyTo]; ok {
			q.push(new(overWire(&reply)))
		}
		return nil
	})
}

package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
)

// longestExpiration is within what the broker accepts.
const longestExpiration = 365 * 24 * time.Hour

// Send delivers a command and returns its handler's result, or its error as
// the handler returned it.
//
// It ends at the earlier of the context's deadline and the [Timeout] option or
// timeout tag; with none of those, after the bus's command timeout. The
// handler gets the same deadline, and is never started after it.
func Send[R any](ctx context.Context, p *Publisher, c Command[R]) (R, error) {
	var result R
	reply, err := p.call(ctx, c)
	if err != nil {
		return result, err
	}
	if reply.Name == exceptions.ReplyName {
		return result, p.errors.Decode(reply.Body)
	}
	if err := codec.Unmarshal(reply.Body, &result); err != nil {
		var zero R
		return zero, fmt.Errorf("send %T: the command ran, but its reply is no %T: %w", c, zero, err)
	}
	return result, nil
}

func (p *Publisher) call(ctx context.Context, command any) (bus.Message, error) {
	now := time.Now()
	var request bus.Message
	t, err := p.encode(&request, command, now)
	if err != nil {
		return request, fmt.Errorf("send %T: %w", command, err)
	}
	if request.RoutingKey = cmp.Or(p.queue, t.Queue); request.RoutingKey == "" {
		return request, fmt.Errorf("send %T: it has no queue; tag its DomainCommand with queue:\"…\", or use publisher.Queue", command)
	}

	timeout := cmp.Or(p.timeout, t.Timeout)
	if _, ok := ctx.Deadline(); !ok && timeout == 0 {
		timeout = p.settings.CommandTimeout
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, now.Add(timeout))
		defer cancel()
	}
	deadline, _ := ctx.Deadline()
	left := min(max(deadline.Sub(now), 0), longestExpiration)

	// A command is of use only while its caller waits, so it need not reach the disk.
	request.Transient = true
	request.CorrelationID = request.ID
	request.Expiration = strconv.FormatInt((left + time.Millisecond - 1).Milliseconds(), 10)
	request.Headers[bus.HeaderDeadline] = now.Add(left).UnixNano()
	if id := p.inherited(ctx); id != "" {
		request.Headers[bus.HeaderCorrelation] = id
	}

	reply, err := p.bus.Call(ctx, request)
	if errors.Is(err, ErrNoRoute) {
		return reply, fmt.Errorf("send %s: %w", request.Name, missingQueue(request.RoutingKey))
	}
	if err != nil {
		return reply, fmt.Errorf("send %s to queue %q, with %v to reply: %w",
			request.Name, request.RoutingKey, left.Round(time.Millisecond), fromBus(err))
	}
	return reply, nil
}

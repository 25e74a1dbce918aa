package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/envelope"
)

// longestWait is within what the broker accepts as an expiration.
const longestWait = 365 * 24 * time.Hour

// Send delivers a command and returns its handler's result, or its error as
// the handler returned it.
//
// It ends at the earlier of the context's deadline and the [Timeout] option or
// timeout tag; with none of those, after the bus's command timeout. The
// handler gets the same deadline, and is never started after it, unless the
// command is tagged expires:"never".
func Send[R any](ctx context.Context, p *Publisher, c Command[R]) (R, error) {
	var r request
	if err := p.prepare(ctx, &r, c); err != nil {
		var zero R
		return zero, err
	}
	return exchange[R](ctx, p, &r)
}

// request is a command that is ready to go.
type request struct {
	bus.Message
	deadline time.Time
	allowed  time.Duration // until the deadline
	result   *codec.Type
}

func (p *Publisher) prepare(ctx context.Context, r *request, command any) error {
	if p.due != nil || p.scheduleID != "" {
		return fmt.Errorf("send %T: %w", command, errCommandCannotWait)
	}
	t, err := p.encode(&r.Message, command, p.settings.Clock.Now())
	if err == nil {
		err = p.addressWork(&r.Message, t)
	}
	if err != nil {
		return fmt.Errorf("send %T: %w", command, err)
	}

	now := time.Now() // deadlines do not follow the bus's clock
	left := cmp.Or(p.timeout, t.Timeout, longestWait)
	if deadline, ok := ctx.Deadline(); ok {
		left = max(min(left, deadline.Sub(now)), 0)
	} else if p.timeout == 0 && t.Timeout == 0 {
		left = p.settings.CommandTimeout
	}
	left = min(left, longestWait)
	r.deadline, r.allowed, r.result = now.Add(left), left, t.Reply

	r.CorrelationID = r.ID
	if id := p.inherited(ctx); id != "" {
		r.Headers[bus.HeaderCorrelation] = id
	}
	if t.Stored {
		r.Headers[bus.HeaderWaitsUntil] = r.deadline.UnixNano()
		return nil
	}
	// It is of use only while its caller waits, so it need not reach the disk.
	r.Transient = true
	r.Expiration = strconv.FormatInt((left + time.Millisecond - 1).Milliseconds(), 10)
	r.Headers[bus.HeaderDeadline] = r.deadline.UnixNano()
	return nil
}

func exchange[R any](ctx context.Context, p *Publisher, r *request) (R, error) {
	if deadline, ok := ctx.Deadline(); !ok || r.deadline.Before(deadline) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.deadline)
		defer cancel()
	}
	if len(p.middleware) == 0 {
		return call[R](ctx, p, &r.Message, r.allowed, r.result)
	}

	var result, zero R
	msgs, allowed, resultType, answered := []bus.Message{r.Message}, r.allowed, r.result, false
	err := through(ctx, p.middleware, msgs, func(ctx context.Context) (err error) {
		result, err = call[R](ctx, p, &msgs[0], allowed, resultType)
		answered = err == nil
		return err
	})
	if err == nil && !answered {
		err = fmt.Errorf("send %s: middleware returned no error, though there is no result", r.Name)
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}

func call[R any](ctx context.Context, p *Publisher, m *bus.Message, allowed time.Duration, t *codec.Type) (R, error) {
	reply, err := p.bus.Call(ctx, *m)
	switch {
	case err == nil:
		return readReply[R](p, &reply, t)
	case errors.Is(err, ErrNoRoute):
		err = fmt.Errorf("send %s: %w", m.Name, p.noRoute(m))
	default:
		err = &unanswered{m.CorrelationID, fmt.Errorf("send %s to queue %q, with %v to reply to call %s: %w",
			m.Name, m.RoutingKey, allowed.Round(time.Millisecond), m.CorrelationID, fromBus(err))}
	}
	var zero R
	return zero, err
}

// Result reads a reply as [Send] does. It is for replies that arrive some other way.
func Result[R any](p *Publisher, reply bus.Message) (R, error) {
	return readReply[R](p, &reply, codec.ResultOf(reflect.TypeFor[R](), reply.ContentType))
}

func readReply[R any](p *Publisher, reply *bus.Message, t *codec.Type) (R, error) {
	var result, zero R
	if reply.Name == envelope.ReplyName {
		return zero, p.errors.Decode(p.bodies.ReadError(reply))
	}
	if err := p.bodies.ReadReply(reply, t, &result); err != nil {
		return zero, fmt.Errorf("the command ran, but its reply is no %T: %w", zero, err)
	}
	return result, nil
}

package dispatch

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/google/uuid"

	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/listener"
)

// invocation is one call of a handler, for one job or a slice of them.
type invocation struct {
	pipeline  *Pipeline
	handler   *handler
	scope     *scope        // of the first
	argument  reflect.Value // points to the message, or the slice
	codec     *codec.Codec  // in which the first came
	messageID string        // the first's, among all senders
}

// maxExpanded bounds what the bodies of one call may grow to when they are unpacked, give or take one.
const maxExpanded = 32 << 20

// invoke calls the handler for the group. Jobs whose messages cannot be decoded fail first, and leave the group.
func (a *Attempt) invoke() (stopped bool, err error) {
	p, h := a.pipeline, a.handler
	in := invocation{pipeline: p, handler: h}
	ctx := &a.group[0].ctx
	if !h.TakesSlice {
		if in.argument, err = p.decode(a.group[0], h); err != nil {
			return false, err
		}
	} else if ctx, in.argument = a.decodeAll(); ctx == nil {
		return false, nil
	}
	first := a.group[0]
	in.scope, in.codec, in.messageID = first.scope, first.reading.Codec, first.Known().ID
	defer p.recoverAs(&err, in.scope, h)
	if len(p.config.Middleware) == 0 {
		return in.throughInbox(ctx)
	}
	return in.throughMiddleware(ctx)
}

func (p *Pipeline) decode(j *Job, h *handler) (msg reflect.Value, err error) {
	defer p.recoverAs(&err, j.scope, h)
	msg, j.reading, err = h.decode(&j.Delivery.Message)
	return msg, err
}

// decodeAll returns a batch's context and a pointer to its slice, or nil if no job is left.
// Jobs for which there is no room become the next group.
func (a *Attempt) decodeAll() (*delivery.Context, reflect.Value) {
	p, h, expanded := a.pipeline, a.handler, 0
	slice := reflect.MakeSlice(h.Method.Type.In(h.Method.Type.NumIn()-1), len(a.group), len(a.group))
	jobs, members := make([]*Job, 0, len(a.group)), make([]*delivery.Context, 0, len(a.group))
	for i, j := range a.group {
		if expanded >= maxExpanded {
			a.groups = append(a.groups, a.group[i:])
			break
		}
		msg, err := p.decode(j, h)
		if err != nil {
			j.fail(h, err)
			continue
		}
		if expanded += j.reading.Expanded; !h.ByPointer {
			msg = msg.Elem()
		}
		slice.Index(len(jobs)).Set(msg)
		jobs, members = append(jobs, j), append(members, &j.ctx)
	}
	if a.group = jobs; len(jobs) == 0 {
		return nil, reflect.Value{}
	}
	ctx, pointer := jobs[0].ctx, reflect.New(slice.Type())
	ctx.Batch = members
	pointer.Elem().Set(slice.Slice(0, len(jobs)))
	return &ctx, pointer
}

// recoverAs turns a panic into an error that gives nothing away. That covers
// all the user's code: constructors and JSON methods too.
func (p *Pipeline) recoverAs(err *error, s *scope, h *handler) {
	if v := recover(); v != nil {
		reference := uuid.NewString()
		*err = fmt.Errorf("internal error (reference %s)", reference)
		if fault, ok := v.(runtime.Error); ok && s.ctx.WhyNil() != "" && strings.Contains(fault.Error(), "nil pointer") {
			*err = fmt.Errorf("%s (reference %s)", s.ctx.WhyNil(), reference)
		}
		p.logger(s, h).ErrorContext(&s.ctx, "handler panicked",
			"reference", reference, "panic", clip(fmt.Sprint(v)), "stack", string(debug.Stack()))
	}
}

func (in invocation) describe() listener.Call {
	return listener.Call{Handler: in.handler.Name, Message: in.argument.Interface()}
}

// throughMiddleware keeps a stop from the middleware, to which it is a success.
func (in invocation) throughMiddleware(ctx context.Context) (bool, error) {
	stopped := false
	var from func(ctx context.Context, i int) error
	from = func(ctx context.Context, i int) (err error) {
		if chain := in.pipeline.config.Middleware; i < len(chain) {
			return chain[i](ctx, in.describe(), func(ctx context.Context) error { return from(ctx, i+1) })
		}
		stopped, err = in.throughInbox(ctx)
		return err
	}
	err := from(ctx, 0)
	return stopped, err
}

func (in invocation) callMethod(ctx context.Context) (stopped bool, err error) {
	h, s, msg := in.handler, in.scope, in.argument
	instance, err := h.instance(s)
	if err != nil {
		return false, err
	}
	args := append(make([]reflect.Value, 0, 3), instance)
	if h.TakesContext {
		args = append(args, reflect.ValueOf(&ctx).Elem()) // as an interface already, it needs no check for each call
	}
	if !h.ByPointer || h.TakesSlice {
		msg = msg.Elem()
	}
	out := h.Method.Func.Call(append(args, msg))

	if h.ReturnsError && !out[len(out)-1].IsNil() {
		err := out[len(out)-1].Interface().(error)
		var reason delivery.Stop
		if reason, stopped = delivery.AsStop(err); !stopped {
			return false, err
		}
		in.pipeline.logger(s, h).InfoContext(ctx, "handler stopped the chain", "reason", clip(string(reason)))
		s.stopReason = h.Name + " stopped it: " + string(reason)
	}
	if h.ReturnsResult {
		result := out[0].Interface()
		if h.Step > 0 {
			s.ctx.Previous = result
		}
		if !h.needsResult {
			s.result = in.codec.EmptyResult()
		} else if s.result, err = in.codec.Encode(h.reply, result); err != nil {
			return false, fmt.Errorf("the command ran, but its result cannot be encoded: %w", err)
		}
	}
	return stopped, nil
}

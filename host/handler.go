package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/topic"
	"github.com/nijn/nijn/listener"
)

// handler is a listener's method, ready to be called.
type handler struct {
	*routes.Handler
	codec       bus.Codec
	factory     factory
	middleware  []listener.Middleware
	patterns    []topic.Pattern
	needsResult bool // its command's result is more than struct{}
}

func newHandler(route *routes.Handler, f factory, c bus.Codec) *handler {
	h := &handler{Handler: route, factory: f, codec: c}
	if route.Kind == contract.Command {
		t, _ := contract.For(route.Message) // a service with mistakes never gets here
		h.needsResult = t.Result != reflect.TypeFor[struct{}]()
	}
	for _, b := range route.Bindings {
		h.patterns = append(h.patterns, topic.Compile(b.Pattern))
	}
	return h
}

// run calls a handler, and notes in the job how that went.
func (q *queue) run(j *job, h *handler) {
	j.worker.running.Store(h)
	j.ctx.Stopped = false
	err := q.guard(j, h, func() error {
		msg, err := h.decode(&j.delivery.Message)
		if err != nil {
			return err
		}
		return q.through(&j.ctx, h.middleware, j, h, msg)
	})
	j.worker.running.Store(nil)
	if err != nil {
		j.fail(h, err)
	} else {
		j.handled = append(j.handled, h)
		if j.ctx.Stopped && h.Step > 0 {
			j.chain = chainStopped
		}
	}
}

// guard turns a panic into an error that gives nothing away. That covers all
// the user's code: constructors and JSON methods too.
func (q *queue) guard(j *job, h *handler, f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			reference := uuid.NewString()
			err = fmt.Errorf("internal error (reference %s)", reference)
			q.logger(j, h).ErrorContext(&j.ctx, "handler panicked",
				"reference", reference, "panic", clip(fmt.Sprint(v)), "stack", string(debug.Stack()))
		}
	}()
	return f()
}

// through calls the handler by way of the middleware.
func (q *queue) through(ctx context.Context, chain []listener.Middleware, j *job, h *handler, msg reflect.Value) error {
	if len(chain) == 0 {
		return q.call(ctx, j, h, msg)
	}
	return chain[0](ctx, listener.Call{Handler: h.Name, Message: msg.Interface()}, func(ctx context.Context) error {
		return q.through(ctx, chain[1:], j, h, msg)
	})
}

func (q *queue) call(ctx context.Context, j *job, h *handler, msg reflect.Value) error {
	instance, err := h.instance(j)
	if err != nil {
		return err
	}
	args := append(make([]reflect.Value, 0, 3), instance)
	if h.TakesContext {
		args = append(args, reflect.ValueOf(&ctx).Elem()) // as an interface already, it needs no check for each call
	}
	if !h.ByPointer || h.TakesSlice {
		msg = msg.Elem()
	}
	out := h.Method.Func.Call(append(args, msg))

	if h.ReturnsError {
		if last := out[len(out)-1]; !last.IsNil() {
			err := last.Interface().(error)
			reason, stop := delivery.AsStop(err)
			if !stop {
				return err
			}
			q.logger(j, h).InfoContext(ctx, "handler stopped the chain", "reason", clip(string(reason)))
			if h.Step > 0 {
				j.chain = chainStopped
			}
			j.ctx.Stopped = true
			j.stopReason = h.Name + " stopped it: " + string(reason)
		}
	}
	if h.ReturnsResult {
		result := out[0].Interface()
		if h.Step > 0 {
			j.ctx.Previous = result
		}
		if j.result, err = h.codec.Marshal(result); err != nil {
			return fmt.Errorf("the command ran, but its result cannot be encoded: %w", err)
		}
	}
	return nil
}

// decode returns a pointer to a message of the handler's own, so that what it
// changes reaches neither the next handler nor the error queue.
func (h *handler) decode(m *bus.Message) (reflect.Value, error) {
	if h.Raw {
		own := *m
		own.RoutingKey, own.Headers, own.Body = m.Key(), maps.Clone(m.Headers), bytes.Clone(m.Body)
		return reflect.ValueOf(&own), nil
	}
	msg, err := reflect.New(h.Message), errNull
	if string(bytes.TrimSpace(m.Body)) != "null" {
		err = h.codec.Unmarshal(m.Body, msg.Interface())
	}
	if err != nil {
		return msg, exceptions.Permanent(fmt.Errorf("the body is no %v: %w", h.Message, err))
	}
	return msg, nil
}

// errNull refuses a body that JSON would read as a message of zeros.
var errNull = errors.New("it is null")

func (h *handler) instance(j *job) (reflect.Value, error) {
	if !h.PerMessage {
		return h.factory.shared, nil
	}
	if instance, ok := j.instances[h.Listener]; ok {
		return instance, nil
	}
	instance, err := h.factory.create()
	if err != nil {
		return instance, err
	}
	if j.instances == nil {
		j.instances = map[*routes.Listener]reflect.Value{}
	}
	j.instances[h.Listener] = instance
	return instance, nil
}

package dispatch

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"reflect"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/topic"
)

// handler is a listener's method, ready to be called.
type handler struct {
	*routes.Handler
	bodies      *codec.Set
	body, reply *codec.Type // nil if it is raw; the second, unless it takes a command
	factory     Factory
	patterns    []topic.Pattern
	needsResult bool  // its command's result is more than struct{}
	late        error // ends its context at its timeout
}

func newHandler(route *routes.Handler, f Factory, bodies *codec.Set) *handler {
	h := &handler{Handler: route, factory: f, bodies: bodies}
	if route.Timeout > 0 {
		h.late = fmt.Errorf("the handler has outlasted its timeout of %v: %w", route.Timeout, context.DeadlineExceeded)
	}
	if !route.Raw {
		t, _ := bodies.Message(route.Message) // a service with mistakes never gets here
		h.body, h.reply = t.Body, t.Reply
		h.needsResult = t.Reply != nil && t.Result != reflect.TypeFor[struct{}]()
	}
	for _, b := range route.Bindings {
		h.patterns = append(h.patterns, topic.Compile(b.Pattern))
	}
	return h
}

// decode returns a pointer to a message of the handler's own, so that what it
// changes reaches neither the next handler nor the error queue.
func (h *handler) decode(m *bus.Message) (reflect.Value, codec.Reading, error) {
	if h.Raw {
		own := *m
		own.RoutingKey, own.Headers, own.Body = m.Key(), maps.Clone(m.Headers), bytes.Clone(m.Body)
		return reflect.ValueOf(&own), codec.Reading{}, nil
	}
	msg := reflect.New(h.Message)
	reading, err := h.bodies.Read(m, h.body, msg.Interface())
	if err != nil {
		err = exceptions.Permanent(fmt.Errorf("the body is no %v: %w", h.Message, err))
	}
	return msg, reading, err
}

func (h *handler) instance(s *scope) (reflect.Value, error) {
	if !h.PerMessage {
		return h.factory.Shared, nil
	}
	if instance, ok := s.instances[h.Listener]; ok {
		return instance, nil
	}
	instance, err := h.factory.Create()
	if err != nil {
		return instance, err
	}
	if s.instances == nil {
		s.instances = map[*routes.Listener]reflect.Value{}
	}
	s.instances[h.Listener] = instance
	return instance, nil
}

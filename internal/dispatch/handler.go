package dispatch

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/topic"
)

// handler is a listener's method, ready to be called.
type handler struct {
	*routes.Handler
	codec       bus.Codec
	factory     Factory
	patterns    []topic.Pattern
	needsResult bool // its command's result is more than struct{}
}

func newHandler(route *routes.Handler, f Factory, c bus.Codec) *handler {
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

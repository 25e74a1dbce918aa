package dispatch

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/bus"
)

// PartitionKey is "" for a message whose key cannot be read. Its handler reports why.
func (p *Pipeline) PartitionKey(m *bus.Message) (key string) {
	defer func() { _ = recover() }()
	id := p.identify(m)
	handlers := id.candidates
	if len(handlers) == 0 {
		handlers = p.handlers // a type that only a newer instance knows has the field too
	}
	for _, h := range handlers {
		if h.PartitionKey == nil || m.Name == "" && !id.takes.handler(h) {
			continue
		}
		if msg, _, err := h.decode(m); err == nil {
			if field, err := msg.Elem().FieldByIndexErr(h.PartitionKey); err == nil {
				if h.KeyGetter != "" {
					field = field.MethodByName(h.KeyGetter).Call(nil)[0]
				}
				return fmt.Sprint(reflect.Indirect(field))
			}
		}
	}
	return ""
}

// KeyRunsUserCode reports whether PartitionKey may call a method of a message, or the user's codec.
func (p *Pipeline) KeyRunsUserCode() bool {
	return slices.ContainsFunc(p.handlers, func(h *handler) bool { return h.PartitionKey != nil && !p.bodies.IsPlain(h.body) })
}

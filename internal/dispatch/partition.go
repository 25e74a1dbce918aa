package dispatch

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
)

// PartitionKey is "" for a message whose key cannot be read. Its handler reports why.
func (p *Pipeline) PartitionKey(m *bus.Message) (key string) {
	defer func() { _ = recover() }()
	handlers := p.candidates(m.Name)
	if len(handlers) == 0 {
		handlers = p.handlers // a type that only a newer instance knows has the field too
	}
	for _, h := range handlers {
		if h.PartitionKey == nil {
			continue
		}
		if msg, err := h.decode(m); err == nil {
			if field, err := msg.Elem().FieldByIndexErr(h.PartitionKey); err == nil {
				return fmt.Sprint(reflect.Indirect(field))
			}
		}
	}
	return ""
}

// KeyRunsUserCode reports whether PartitionKey may call a method of a message, or the user's codec.
func (p *Pipeline) KeyRunsUserCode() bool {
	return slices.ContainsFunc(p.handlers, func(h *handler) bool { return h.PartitionKey != nil && !codec.IsPlain(h.codec, h.Message) })
}

package dispatch

import (
	"fmt"
	"reflect"

	"github.com/nijn/nijn/bus"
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

package testbus

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/codec/payload"
)

// Published returns each E that was published, sent or dispatched on b, in
// order, whether or not a queue took it. Retries, parked copies, replies and
// what [Queue.Enqueue] adds do not count.
//
// A message is an E if it has one of E's names and its body decodes as one, as for a handler.
// Published[bus.Message] returns every message, undecoded. Any other type that
// is not an event or command causes a panic.
func Published[E any](b *Bus) []E {
	b.broker.mu.Lock()
	// The record only grows, so users' decoders can run with the lock released.
	record := b.broker.published
	b.broker.mu.Unlock()

	record = slices.DeleteFunc(slices.Clone(record), func(m *bus.Message) bool {
		address := bus.Message{Exchange: m.Exchange, RoutingKey: m.RoutingKey}
		return !b.names.Localize(&address)
	})
	var found []E
	if raw, ok := any(&found).(*[]bus.Message); ok {
		for _, m := range record {
			*raw = append(*raw, b.read(m))
		}
		return found
	}
	bodies := codec.New(b.settings)
	t, err := bodies.Message(reflect.TypeFor[E]())
	if err != nil {
		panic(fmt.Errorf("testbus.Published[%v]: %w", reflect.TypeFor[E](), err))
	}
	for _, m := range record {
		if !isNamed(bodies, m, t.Names) {
			continue
		}
		var e E
		if _, err := bodies.Read(m, t.Body, &e); err == nil {
			found = append(found, e)
		}
	}
	return found
}

func isNamed(bodies *codec.Set, m *bus.Message, names []string) bool {
	accepts := func(name string) bool { return slices.Contains(names, name) }
	if m.Name != "" {
		return accepts(m.Name) || accepts(payload.WithoutAssembly(m.Name))
	}
	label, _ := bodies.LabelOf(m) // an envelope that cannot be opened gives no name
	return label.Pick(accepts) != ""
}

package testbus

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/contract"
)

// Published returns each E that was published, sent or dispatched on b, in
// order, whether or not a queue took it. Retries, parked copies, replies and
// what [Queue.Enqueue] adds do not count.
//
// A message is an E if it has one of E's names and its body decodes as one.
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
	t, err := contract.For(reflect.TypeFor[E]())
	if err != nil {
		panic(fmt.Errorf("testbus.Published[%v]: %w", reflect.TypeFor[E](), err))
	}
	for _, m := range record {
		if !slices.Contains(t.Names, m.Name) {
			continue
		}
		var e E
		if codec.Unmarshal(m.Body, &e) == nil {
			found = append(found, e)
		}
	}
	return found
}

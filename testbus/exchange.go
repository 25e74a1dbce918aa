package testbus

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

type exchange struct {
	kind       bus.ExchangeKind
	transient  bool
	autoDelete bool
	bindings   []binding
}

type binding struct {
	queue   *queue
	text    string
	pattern topic.Pattern
}

func (br *broker) exchange(name string) (*exchange, error) {
	e, ok := br.exchanges[name]
	if !ok {
		return nil, fmt.Errorf("%w: there is no exchange %q; declare it first", bus.ErrRefused, name)
	}
	return e, nil
}

func (e *exchange) bind(q *queue, pattern string) {
	if !slices.ContainsFunc(e.bindings, func(b binding) bool { return b.queue == q && b.text == pattern }) {
		e.bindings = append(e.bindings, binding{q, pattern, topic.Compile(pattern)})
	}
}

func (e *exchange) matches(b *binding, key string) bool {
	if e.kind == bus.Topic {
		return b.pattern.Match(key)
	}
	return e.kind == bus.Fanout || b.text == key
}

// route stores m once in each queue that takes it, and reports whether any did.
// Its exchange must exist.
func (br *broker) route(m *bus.Message) (routed bool) {
	if m.Exchange == "" {
		q, ok := br.queues[m.RoutingKey]
		if ok {
			q.push(m)
		}
		return ok
	}
	e, routing := br.exchanges[m.Exchange], br.nextSerial()
	for i := range e.bindings {
		if b := &e.bindings[i]; b.queue.lastRouting != routing && e.matches(b, m.RoutingKey) {
			b.queue.lastRouting, routed = routing, true
			b.queue.push(m)
		}
	}
	return routed
}

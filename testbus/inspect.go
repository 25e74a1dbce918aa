package testbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nijn/nijn/bus"
)

// Queues returns the names of all queues, sorted.
func (b *Bus) Queues() []string {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	return b.queueNames()
}

func (b *Bus) queueNames() []string { return slices.Sorted(maps.Keys(maps.Collect(b.ownQueues))) }

// Queue is a test's view of one queue, which need not exist yet.
type Queue struct {
	bus  *Bus
	name string
}

// Queue returns a view of the named queue. It creates nothing.
func (b *Bus) Queue(name string) Queue { return Queue{b, name} }

// Len counts the messages that wait, or are delivered but not yet settled.
// Of a stream it counts all that is kept, read or not.
func (v Queue) Len() int {
	v.bus.broker.mu.Lock()
	defer v.bus.broker.mu.Unlock()
	q, ok := v.bus.broker.queues[v.bus.names.Full(v.name)]
	if !ok {
		return 0
	}
	if q.stream != nil {
		q.trim()
		return len(q.stream.log)
	}
	n := len(q.unsettled)
	for _, e := range q.ready {
		if q.holds(e) {
			n++
		}
	}
	return n
}

// Messages returns copies of the messages that [Queue.Len] counts, oldest first.
func (v Queue) Messages() []bus.Message {
	v.bus.broker.mu.Lock()
	defer v.bus.broker.mu.Unlock()
	var messages []bus.Message
	if q, ok := v.bus.broker.queues[v.bus.names.Full(v.name)]; ok {
		for _, e := range q.entries() {
			messages = append(messages, v.bus.read(e.message))
		}
	}
	return messages
}

// Enqueue puts m in this queue alone, whatever its exchange and key. An empty
// RoutingKey becomes the queue's name. A missing queue is created, so a test
// can fill one before its host starts.
//
// If m cannot be sent, the next [Bus.Wait] says why.
func (v Queue) Enqueue(m bus.Message) {
	m.RoutingKey = cmp.Or(m.RoutingKey, v.name)
	v.bus.inject("Enqueue", &m, func() error {
		v.bus.broker.queue(v.bus.names.Full(v.name)).push(v.bus.write(&m))
		return nil
	})
}

// Dispatch publishes m as another service would. An empty Exchange means the
// bus's own. As with any event, m is dropped if no queue is bound to its key.
//
// If m cannot be sent, the next [Bus.Wait] says why.
func (b *Bus) Dispatch(m bus.Message) {
	m.Exchange = cmp.Or(m.Exchange, b.settings.Exchange.Name)
	b.inject("Dispatch", &m, func() error { return b.publish(m) })
}

func (b *Bus) inject(method string, m *bus.Message, send func() error) {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	err := b.names.Check(m, b.settings.MaxBody)
	if err == nil {
		err = b.use(context.Background(), send)
	}
	if err == nil || errors.Is(err, bus.ErrNoRoute) {
		return
	}
	b.noteFault(fmt.Errorf("testbus: %s of message %.60q: %w", method, m.Name, err))
}

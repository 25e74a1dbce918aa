package testbus

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
)

type consumer struct {
	bus      *Bus
	queue    *queue
	topology bus.Topology // with full names
	// The channel's capacity is the prefetch. All that is in it is unsettled,
	// so a send never blocks, and no goroutine is needed to feed it.
	deliveries chan *bus.Delivery
	reader     *reader // nil unless the queue is a stream
	workers    int
	lent       int
	holding    int // how many of those lent are in Hold
	stopped    bool
	closed     bool
}

// loan is a delivery and its receipt, in one allocation.
type loan struct {
	delivery bus.Delivery
	entry    entry
	consumer *consumer
}

// Consume implements [bus.Bus].
func (b *Bus) Consume(ctx context.Context, s bus.Subscription) (bus.Consumer, error) {
	if _, ok := s.Topology.Queue(s.Queue); !ok {
		return nil, fmt.Errorf("queue %q is not in the subscription's topology; add it there", s.Queue)
	}
	if s.Prefetch < 0 {
		return nil, fmt.Errorf("the prefetch of queue %q is %d; use a positive number, or 0 for the default", s.Queue, s.Prefetch)
	}
	topology, err := b.names.Topology(s.Topology)
	if err != nil {
		return nil, err
	}
	c := &consumer{bus: b, topology: topology, workers: max(s.Workers, 1), deliveries: make(chan *bus.Delivery, cmp.Or(s.Prefetch, max(2*s.Workers, 32)))}
	err = b.connected(ctx, func() error {
		if err := b.declare(topology); err != nil {
			return err
		}
		c.queue = b.broker.queues[b.names.Full(s.Queue)]
		if err := c.joinStream(s); err != nil {
			return err
		}
		b.consumers[c] = struct{}{}
		c.queue.running = append(c.queue.running, c)
		c.queue.renewLease()
		c.queue.feed()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *consumer) lend(e entry) {
	l := &loan{entry: e, consumer: c}
	l.delivery.Message, l.delivery.Receipt = c.bus.read(e.message), l
	l.delivery.Redelivered = e.returned
	l.delivery.Replayed = c.reader != nil && e.offset < c.reader.end
	c.queue.unsettled[l] = struct{}{}
	c.lent++
	c.deliveries <- &l.delivery
}

func (c *consumer) Deliveries() <-chan *bus.Delivery { return c.deliveries }

func (c *consumer) Health() error {
	c.bus.broker.mu.Lock()
	defer c.bus.broker.mu.Unlock()
	if c.stopped {
		return fmt.Errorf("the consumer of queue %q has stopped: %w", c.queue.name, bus.ErrClosed)
	}
	return c.bus.broker.health()
}

func (c *consumer) Stop() {
	c.bus.broker.mu.Lock()
	defer c.bus.broker.mu.Unlock()
	c.stop()
	c.queue.feed() // a stream's standby may be next
}

func (c *consumer) stop() {
	if c.stopped {
		return
	}
	c.stopped = true
	c.queue.running = slices.DeleteFunc(c.queue.running, func(other *consumer) bool { return other == c })
	if c.reader == nil || !c.reader.exhausted {
		close(c.deliveries)
	}
	c.queue.renewLease()
	c.bus.broker.wake()
}

func (c *consumer) Close(context.Context) error {
	c.bus.broker.mu.Lock()
	defer c.bus.broker.mu.Unlock()
	c.close()
	return nil
}

func (c *consumer) close() {
	c.stop()
	delete(c.bus.consumers, c)
	c.giveBack()
	if !c.closed {
		c.closed = true
		c.dropUnused()
	}
}

// giveBack returns all that is unsettled to the front of the queue.
func (c *consumer) giveBack() {
	// Left in the channel, these would be handled here as well as by their next consumer.
	for len(c.deliveries) > 0 {
		select {
		case <-c.deliveries:
		default: // a worker took it first
		}
	}
	q := c.queue
	var returned []entry
	for l := range q.unsettled {
		if l.consumer == c {
			l.entry.returned = true
			returned = append(returned, l.entry)
			l.end()
		}
	}
	sortByAge(returned)
	if c.reader == nil {
		q.ready = slices.Insert(q.ready, 0, returned...)
	} else if len(returned) > 0 {
		c.reader.next, c.reader.returned = returned[0].offset, max(c.reader.returned, returned[len(returned)-1].offset+1)
	}
	q.feed()
	q.schedule()
	q.broker.wake()
}

func (l *loan) Ack() {
	q := l.consumer.queue
	q.broker.mu.Lock()
	defer q.broker.mu.Unlock()
	if _, ok := q.unsettled[l]; ok {
		l.settle()
	}
}

func (l *loan) Move(to string, add bus.Headers) error {
	q := l.consumer.queue
	q.broker.mu.Lock()
	defer q.broker.mu.Unlock()
	if _, ok := q.unsettled[l]; !ok {
		return nil
	}
	b, original := l.consumer.bus, *l.entry.message
	b.names.Localize(&original)
	moved, err := original.Forward(to, add)
	if err != nil {
		return err
	}
	b.names.Qualify(&moved)
	if _, ok := q.broker.queues[moved.RoutingKey]; !ok {
		_ = b.declare(l.consumer.topology) // it has expired; whatever else fails, the next line makes it
	}
	q.broker.queue(moved.RoutingKey).push(new(overWire(&moved)))
	q.broker.noteIfParked(&moved)
	l.settle()
	return nil
}

func (l *loan) end() {
	l.endHold()
	delete(l.consumer.queue.unsettled, l)
	l.consumer.lent--
}

func (l *loan) settle() {
	q := l.consumer.queue
	l.end()
	q.feed()
	if !q.busy() {
		q.broker.wake()
	}
}

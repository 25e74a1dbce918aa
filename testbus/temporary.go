package testbus

import (
	"slices"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// renewLease gives a temporary queue with no consumer its full time, as
// declaring it does on RabbitMQ. With a consumer it has no end.
func (q *queue) renewLease() {
	if q.lease != nil {
		q.lease.Stop()
		q.lease = nil
	}
	if q.expiry == 0 || len(q.running) > 0 && !q.broker.down {
		return
	}
	var lease *time.Timer
	lease = time.AfterFunc(q.expiry, func() {
		q.broker.mu.Lock()
		defer q.broker.mu.Unlock()
		if q.lease == lease {
			q.remove()
		}
	})
	q.lease = lease
}

// remove deletes the queue, with its messages and bindings.
func (q *queue) remove() {
	br := q.broker
	delete(br.queues, q.name)
	br.orphans = append(br.orphans, q.running...)
	for _, e := range br.exchanges {
		e.bindings = slices.DeleteFunc(e.bindings, func(b binding) bool { return b.queue == q })
	}
	q.unschedule()
	q.ready, q.expiry, q.delay = nil, 0, 0
	q.renewLease()
	br.wake()
}

// remake declares the consumer's queue again, and moves the consumer there.
func (c *consumer) remake() {
	if c.stopped || c.bus.declare(c.topology) != nil {
		return
	}
	q := c.bus.broker.queues[c.queue.name]
	q.running, q.locks = append(q.running, c), c.queue.locks
	c.queue = q
	c.state.Remade++
	wait.Signal(c.changed)
}

// dropUnused deletes the queues that go with this consumer, unless they have another.
func (c *consumer) dropUnused() {
	if q := c.queue; q.autoDelete && len(q.running) == 0 && q.broker.queues[q.name] == q {
		q.remove()
	}
	for _, declared := range c.topology.Queues {
		if q, ok := c.bus.broker.queues[declared.Name]; ok && declared.Private && len(q.running) == 0 {
			q.remove()
		}
	}
}

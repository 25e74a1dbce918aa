package testbus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/budget"
	"github.com/nijn/nijn/internal/wait"
)

type consumer struct {
	bus      *Bus
	queue    *queue
	topology bus.Topology // with full names
	// All that is in the channel is unsettled, and it has room for the most that
	// can be. So a send never blocks, and no goroutine is needed to feed it.
	deliveries chan *bus.Delivery
	changed    chan struct{}
	budget     budget.Budget
	reader     *reader // nil unless the queue is a stream
	lock       *lock   // nil if the queue may have many readers

	lent, lentSize int
	holding        int // how many of those lent are in a hold
	working        int // jobs that go on though their deliveries are settled
	stalled        stall
	// workers is how many holds leave the reader with nothing to do, unless it says so itself, by Stalled.
	workers int
	state   bus.State
	leaving bool // it hands the lock over once nothing is lent
	paused  bool
	stopped bool
	closed  bool
}

// stall is what the reader last gave to Stalled, unless something has happened since.
type stall struct{ lent, holding int }

// isTotal reports whether the stall also holds for what is lent later.
func (s stall) isTotal() bool { return s.lent < 0 }

// isIdle reports whether nothing that c has can go on until a hold ends.
func (c *consumer) isIdle() bool {
	return c.holding == c.lent || c.workers > 0 && c.holding >= c.workers || c.stalled == stall{c.lent, c.holding} || c.stalled.isTotal()
}

// Consume implements [bus.Bus].
func (b *Bus) Consume(ctx context.Context, s bus.Subscription) (bus.Consumer, error) {
	declared, err := s.Check()
	if err != nil {
		return nil, err
	}
	c := &consumer{bus: b, budget: budget.For(s, declared), workers: max(s.Workers, 1), changed: make(chan struct{}, 1)}
	if c.topology, err = b.names.Topology(s.Topology); err != nil {
		return nil, err
	}
	c.deliveries = make(chan *bus.Delivery, c.budget.Capacity())
	err = b.connected(ctx, func() error {
		if err := b.declare(c.topology); err != nil {
			return err
		}
		q := b.broker.queues[b.names.Full(s.Queue)]
		if declared.Front != "" {
			q.takeFront(b.broker.queues[b.names.Full(declared.Front)])
		}
		c.queue = q
		c.joinLock(s, declared)
		c.joinStream(s)
		b.consumers[c] = struct{}{}
		q.running = append(q.running, c)
		q.renewLease()
		q.feed()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// hasRoom reports whether c may be lent e now.
func (c *consumer) hasRoom(e entry) bool {
	return !c.paused && c.lent < c.budget.Prefetch()+c.budget.PutOff() && c.budget.Fits(c.lent+1, c.lentSize+budget.Size(e.message))
}

func (c *consumer) lend(e entry) {
	l := &loan{entry: e, consumer: c}
	l.delivery = bus.Delivery{Message: c.bus.read(e.message), Arrived: time.Now(), Redelivered: e.returned, Receipt: l}
	l.delivery.Replayed = c.reader != nil && e.offset < c.reader.progress.End()
	c.queue.unsettled[l] = struct{}{}
	c.budget.Observe(budget.Size(e.message))
	c.lent, c.lentSize = c.lent+1, c.lentSize+budget.Size(e.message)
	if !c.stalled.isTotal() {
		c.stalled = stall{}
	}
	c.deliveries <- &l.delivery
}

// locked runs do with the broker locked.
func (c *consumer) locked(do func()) {
	c.bus.broker.mu.Lock()
	defer c.bus.broker.mu.Unlock()
	do()
}

func (c *consumer) Deliveries() <-chan *bus.Delivery { return c.deliveries }

func (c *consumer) Changed() <-chan struct{} { return c.changed }

func (c *consumer) State() (s bus.State) {
	c.locked(func() { s = c.state })
	return s
}

func (c *consumer) Want(n int) {
	c.locked(func() {
		c.budget.Want(n)
		c.queue.feed()
	})
}

func (c *consumer) Stalled(n, held int) {
	c.locked(func() {
		c.stalled, c.workers = stall{n, held}, 0
		c.bus.broker.wake()
	})
}

func (c *consumer) Working(change int) {
	c.locked(func() {
		if c.working += change; c.working == 0 {
			c.bus.broker.wake()
		}
	})
}

// HasAll relies on messages being lent as soon as there is room for them.
func (c *consumer) HasAll(n int) (all bool) {
	c.locked(func() { all = c.lent == n })
	return all
}

func (c *consumer) Resume() {
	c.locked(func() {
		if c.paused && c.lock != nil && !slices.Contains(c.lock.line, c) {
			c.lock.line = append(c.lock.line, c)
		}
		c.paused = false
		c.queue.feed()
	})
}

func (c *consumer) GiveBack(purpose bus.Purpose, keep []*bus.Delivery) (done bool) {
	c.locked(func() {
		switch purpose {
		case bus.Share:
			done = c.lock == nil && c.reader == nil
		case bus.Refresh:
			done = true
		case bus.HandOver:
			done = c.lock != nil && len(c.lock.line) > 1
			c.leaving = c.leaving || done
		case bus.Pause:
			done, c.paused, c.leaving = true, true, false
		}
		if done {
			c.giveBack(bus.ErrGivenBack, keep)
			c.queue.feed()
		}
	})
	return done
}

func (c *consumer) Health() (err error) {
	c.locked(func() {
		if err = c.bus.broker.health(); c.stopped {
			err = fmt.Errorf("the consumer of queue %q has stopped: %w", c.queue.name, bus.ErrClosed)
		}
	})
	return err
}

func (c *consumer) Stop() {
	c.locked(func() {
		c.stop()
		c.queue.feed() // a standby may be next
	})
}

func (c *consumer) stop() {
	if c.stopped {
		return
	}
	c.stopped = true
	c.queue.running = slices.DeleteFunc(c.queue.running, func(other *consumer) bool { return other == c })
	close(c.deliveries)
	c.queue.renewLease()
	c.bus.broker.wake()
}

func (c *consumer) Close(context.Context) error {
	c.locked(c.close)
	return nil
}

func (c *consumer) close() {
	c.stop()
	delete(c.bus.consumers, c)
	c.queue.spent = slices.DeleteFunc(c.queue.spent, func(other *consumer) bool { return other == c })
	c.giveBack(bus.ErrClosed, nil)
	c.queue.feed()
	if !c.closed {
		c.closed = true
		c.dropUnused()
	}
}

// giveBack returns all that is unsettled, but those in keep, to the front of the queue.
func (c *consumer) giveBack(cause error, keep []*bus.Delivery) {
	// Left in the channel, these would be handled here as well as by their next consumer.
	for len(c.deliveries) > 0 {
		select {
		case <-c.deliveries:
		default: // the reader took it first
		}
	}
	q := c.queue
	kept := make(map[bus.Receipt]bool, len(keep))
	for _, d := range keep {
		kept[d.Receipt] = true
	}
	var returned []entry
	for l := range q.unsettled {
		if l.consumer == c && !kept[l] {
			l.entry.returned = true
			returned = append(returned, l.entry)
			l.lost.Store(&cause)
			l.end()
		}
	}
	if c.reader != nil {
		c.reader.rewind(returned)
	} else {
		q.putBack(returned)
	}
	wait.Signal(c.changed)
	q.broker.wake()
}

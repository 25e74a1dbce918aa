package consume

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// temporary is what a consumer keeps track of for a queue that can go.
type temporary struct {
	attached atomic.Bool // the queue has been there
	missing  atomic.Bool // and has been found gone since
	remade   atomic.Int64

	// declaring keeps a declaration that is under way from undoing dropPrivate.
	declaring sync.RWMutex
	dropped   bool
}

// declare declares the consumer's topology, unless its private queues have been dropped.
func (c *consumer) declare(conn *transport.Connection) error {
	d := c.client.Declarer(conn)
	defer d.Close()
	return c.declareWith(d)
}

func (c *consumer) declareWith(d *transport.Declarer) error {
	c.declaring.RLock()
	defer c.declaring.RUnlock()
	if c.dropped {
		return bus.ErrClosed
	}
	if (c.queue.Temporary || c.queue.Private) && c.attached.Load() && errors.Is(d.FindQueue(c.fullName), bus.ErrNoRoute) {
		c.missing.Store(true)
	}
	return d.Declare(c.topology)
}

// noteAttached tells the reader, before any delivery, if the queue is a new one.
func (c *consumer) noteAttached() {
	c.attached.Store(true)
	if c.missing.Swap(false) {
		c.remade.Add(1)
		wait.Signal(c.changed)
	}
}

// dropPrivate deletes the topology's private queues that have no other consumer.
// It reports nothing, because one that it cannot delete expires.
func (c *consumer) dropPrivate(ctx context.Context) {
	private := slices.DeleteFunc(slices.Clone(c.topology.Queues), func(q bus.Queue) bool { return !q.Private })
	if len(private) == 0 {
		return
	}
	_ = c.client.Await(ctx, func() error {
		c.declaring.Lock()
		defer c.declaring.Unlock()
		if c.dropped {
			return nil
		}
		c.dropped = true
		conn, err := c.client.ReceivingNow()
		if err != nil {
			return err
		}
		d := c.client.Declarer(conn)
		defer d.Close()
		for _, q := range private {
			_ = d.Ask("queue", q.Name, func(ch *transport.Channel) error {
				_, err := ch.QueueDelete(q.Name, true, false, false)
				return err
			})
		}
		return nil
	})
}

package rabbitmq

import (
	"context"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// declare declares the consumer's topology, unless its private queues have been dropped.
func (c *consumer) declare(conn *transport.Connection) error {
	c.declaring.RLock()
	defer c.declaring.RUnlock()
	if c.dropped {
		return bus.ErrClosed
	}
	return c.bus.DeclareOn(conn, c.full.topology)
}

// dropPrivate deletes the topology's private queues that have no other consumer.
// It reports nothing, because one that it cannot delete expires.
func (c *consumer) dropPrivate(ctx context.Context) {
	private := slices.DeleteFunc(slices.Clone(c.full.topology.Queues), func(q bus.Queue) bool { return !q.Private })
	if len(private) == 0 {
		return
	}
	_ = c.bus.Await(ctx, func() error {
		c.declaring.Lock()
		defer c.declaring.Unlock()
		if c.dropped {
			return nil
		}
		c.dropped = true
		conn, err := c.bus.ReceivingNow()
		if err != nil {
			return err
		}
		d := c.bus.Declarer(conn)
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

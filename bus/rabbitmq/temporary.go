package rabbitmq

import (
	"context"
	"crypto/rand"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// replyAddress returns where conn's replies can be consumed. Direct reply-to is
// answered through the default exchange, so under a prefix it makes a queue.
func (b *Bus) replyAddress(conn *connection) (string, error) {
	if b.settings.Prefix == "" {
		return directReplyTo, nil
	}
	// The name is new each time: a lost connection may still hold the last one.
	name := b.names.Full("nijn.reply." + rand.Text())
	d := declarer{conn: conn}
	defer d.close()
	if err := d.exchange(bus.Exchange{Name: b.names.Direct(), Kind: bus.Direct}); err != nil {
		return "", err
	}
	err := d.ask("queue", name, func(ch *channel) error {
		_, err := ch.QueueDeclare(name, false, true, true, false, amqp.Table{"x-queue-type": string(bus.Classic), "x-expires": b.expiry()})
		return err
	})
	if err != nil {
		return "", err
	}
	return name, d.bind(name, bus.Binding{Exchange: b.names.Direct(), Pattern: name})
}

// rebindReplies mends the way to the reply queue, which goes if its exchange is
// deleted. Only the connection that owns the queue may do so.
func (b *Bus) rebindReplies() error {
	current := b.calls.current.Load()
	if b.settings.Prefix == "" || current == nil {
		return nil
	}
	ch := *current
	if ch.IsClosed() || ch.conn.alarm.Load() != nil {
		return nil
	}
	d := declarer{conn: ch.conn}
	defer d.close()
	return d.bind(ch.address, bus.Binding{Exchange: b.names.Direct(), Pattern: ch.address})
}

// declare declares the consumer's topology, unless its private queues have been dropped.
func (c *consumer) declare(conn *connection) error {
	c.declaring.RLock()
	defer c.declaring.RUnlock()
	if c.dropped {
		return bus.ErrClosed
	}
	return c.bus.declare(conn, c.full.topology)
}

// dropPrivate deletes the topology's private queues that have no other consumer.
// It reports nothing, because one that it cannot delete expires.
func (c *consumer) dropPrivate(ctx context.Context) {
	private := slices.DeleteFunc(slices.Clone(c.full.topology.Queues), func(q bus.Queue) bool { return !q.Private })
	if len(private) == 0 {
		return
	}
	_ = c.bus.await(ctx, func() error {
		c.declaring.Lock()
		defer c.declaring.Unlock()
		if c.dropped {
			return nil
		}
		c.dropped = true
		conn, err := c.bus.receiving.now()
		if err != nil {
			return err
		}
		d := declarer{conn: conn}
		defer d.close()
		for _, q := range private {
			_ = d.ask("queue", q.Name, func(ch *channel) error {
				_, err := ch.QueueDelete(q.Name, true, false, false)
				return err
			})
		}
		return nil
	})
}

package transport

import (
	"crypto/rand"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// replyAddress returns where conn's replies can be consumed. Direct reply-to is
// answered through the default exchange, so under a prefix it makes a queue.
func (b *Client) replyAddress(conn *Connection) (string, error) {
	if b.settings.Prefix == "" {
		return directReplyTo, nil
	}
	// The name is new each time: a lost connection may still hold the last one.
	name := b.Names.Full("nijn.reply." + rand.Text())
	d := Declarer{conn: conn}
	defer d.Close()
	if err := d.exchange(bus.Exchange{Name: b.Names.Direct(), Kind: bus.Direct}); err != nil {
		return "", err
	}
	err := d.Ask("queue", name, func(ch *Channel) error {
		_, err := ch.QueueDeclare(name, false, true, true, false, amqp.Table{"x-queue-type": string(bus.Classic), "x-expires": b.expiry()})
		return err
	})
	if err != nil {
		return "", err
	}
	return name, d.bind(name, bus.Binding{Exchange: b.Names.Direct(), Pattern: name})
}

// rebindReplies mends the way to the reply queue, which goes if its exchange is
// deleted. Only the connection that owns the queue may do so.
func (b *Client) rebindReplies() error {
	current := b.calls.current.Load()
	if b.settings.Prefix == "" || current == nil {
		return nil
	}
	ch := *current
	if ch.IsClosed() || ch.Conn.alarm.Load() != nil {
		return nil
	}
	d := Declarer{conn: ch.Conn}
	defer d.Close()
	return d.bind(ch.address, bus.Binding{Exchange: b.Names.Direct(), Pattern: ch.address})
}

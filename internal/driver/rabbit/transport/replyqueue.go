package transport

import (
	"crypto/rand"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// openReplyQueue is the way back under a prefix, where direct reply-to cannot
// serve: that is answered through the default exchange.
func (b *Client) openReplyQueue(conn *Connection) (*wayBack, error) {
	queue, err := b.declareReplyQueue(conn)
	if err != nil {
		return nil, err
	}
	ch, err := conn.OpenChannel()
	if err != nil {
		return nil, err
	}
	return b.listenForReplies(ch, queue)
}

func (b *Client) declareReplyQueue(conn *Connection) (string, error) {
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
	current := b.replyQueue.current.Load()
	if current == nil {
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

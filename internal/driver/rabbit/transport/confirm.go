package transport

import (
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// confirmChannel is a channel in confirm mode that knows what the broker returned.
type confirmChannel struct {
	*Channel
	returns atomic.Int64 // the sum of returned, for a look without the lock

	mu       sync.Mutex
	returned map[returnKey]int
}

// returnKey stands in for the sequence number that a return lacks.
type returnKey struct{ exchange, key, id string }

func (b *Client) openConfirmChannel(conn *Connection) (*confirmChannel, error) {
	ch, err := conn.OpenChannel()
	if err != nil {
		return nil, err
	}
	return b.confirmOn(ch)
}

func (b *Client) confirmOn(ch *Channel) (*confirmChannel, error) {
	if err := ch.Confirm(false); err != nil {
		return nil, err
	}
	c := &confirmChannel{Channel: ch, returned: map[returnKey]int{}}

	// The broker confirms a message right after returning it. The client hands
	// a return to both listeners before it reads on, so by taking the second
	// copy last we have noted the return before anyone sees the confirm.
	first, second := ch.NotifyReturn(make(chan amqp.Return)), ch.NotifyReturn(make(chan amqp.Return))
	b.Spawn(func() {
		for r := range first {
			c.mu.Lock()
			c.returned[returnKey{r.Exchange, r.RoutingKey, r.MessageId}]++
			c.returns.Add(1)
			c.mu.Unlock()
			<-second
		}
	})
	return c, nil
}

// takeReturn reports whether a confirmed message reached no queue.
func (c *confirmChannel) takeReturn(key returnKey) bool {
	if c.returns.Load() == 0 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.returned[key] {
	case 0:
		return false
	case 1:
		delete(c.returned, key)
	default:
		c.returned[key]--
	}
	c.returns.Add(-1)
	return true
}

func keyOf(m *bus.Message) returnKey { return returnKey{m.Exchange, m.RoutingKey, m.ID} }

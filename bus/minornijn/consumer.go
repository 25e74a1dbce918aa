package minornijn

import (
	"context"
	"maps"
	"time"

	"github.com/nijn/nijn/bus"
)

func (p *profile) Consume(ctx context.Context, s bus.Subscription) (bus.Consumer, error) {
	var err error
	if s.Topology, err = p.topology(s.Topology); err != nil {
		return nil, err
	}
	inner, err := p.Bus.Consume(ctx, s)
	if err != nil {
		return nil, err
	}
	open, shut := context.WithCancel(p.open)
	c := &consumer{Consumer: inner, from: s.From, out: make(chan *bus.Delivery), shut: shut}
	go c.relay(open)
	return c, nil
}

type consumer struct {
	bus.Consumer
	from time.Time
	out  chan *bus.Delivery
	shut context.CancelFunc
}

// relay ends with the driver's channel, or when the consumer or the bus is closed.
func (c *consumer) relay(open context.Context) {
	defer close(c.out)
	for original := range c.Consumer.Deliveries() {
		// The driver moves the original, so a retried or parked copy is still one that C# can read.
		d := *original
		d.Message, d.Receipt = incoming(original.Message), receipt{original}
		select {
		case c.out <- &d:
		case <-open.Done():
			return
		}
	}
}

func (c *consumer) Deliveries() <-chan *bus.Delivery { return c.out }

func (c *consumer) GiveBack(purpose bus.Purpose, keep []*bus.Delivery) bool {
	originals := make([]*bus.Delivery, len(keep))
	for i, d := range keep {
		originals[i] = d.Receipt.(receipt).Delivery
	}
	return c.Consumer.GiveBack(purpose, originals)
}

func (c *consumer) Close(ctx context.Context) error {
	defer c.shut()
	return c.Consumer.Close(ctx)
}

// History corrects the driver, which takes a C# stamp for a time far in the future.
func (c *consumer) History() bus.History {
	h := c.Consumer.History()
	if h.Begins = realTime(h.Begins); !h.Begins.After(c.from) {
		h.Begins = time.Time{}
	}
	return h
}

type receipt struct{ *bus.Delivery }

// Move also mends the headers of other senders, since a C# service may be the next to read the copy.
func (r receipt) Move(queue string, add bus.Headers) error {
	copied, _ := r.Forward(queue, nil) // with nothing to add, it cannot fail
	all := bus.Headers{}
	maps.Copy(all, signedChanges(copied.Headers))
	maps.Copy(all, signed(add))
	err := r.Delivery.Move(queue, all)
	if err != nil && len(add) == 0 {
		return r.Delivery.Move(queue, nil)
	}
	return err
}

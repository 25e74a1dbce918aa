package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A client is one library's way to do the work. Each run opens a new one, on
// queues that already exist.
type client interface {
	// Publish returns once the broker has stored every order.
	Publish(ctx context.Context, orders []order) error
	// Consume starts to hand events to handle, this many at a time, and acknowledges each afterwards.
	Consume(workers int, handle func(order)) error
	// Serve starts to answer commands, and readies the client for Send.
	Serve(handle func(order) order) error
	Send(ctx context.Context, o order) (order, error)
	// Close returns once every handled message has been acknowledged.
	Close() error
}

type contender struct {
	name string
	open func(url string) (client, error)
}

// baseline is the contender that the ratios refer to.
const baseline = "nijn"

var contenders = []contender{
	{baseline, openNijn},
	{"nijn-otel", openTraced},
	{"amqp091", openHandWritten},
	{"watermill", openWatermill},
	{"gocloud", openGocloud},
}

// closers gives a client its Close, which runs the last one added first.
type closers []func() error

func (c *closers) onClose(f func() error) { *c = append(*c, f) }

func (c *closers) Close() (err error) {
	for _, f := range slices.Backward(*c) {
		err = errors.Join(err, f())
	}
	return err
}

// letAcksLand is an untimed pause before a framework closes. A quorum queue drops the acks
// that a closing channel has yet to pass on, and neither framework can wait for them.
func letAcksLand() error {
	time.Sleep(300 * time.Millisecond)
	return nil
}

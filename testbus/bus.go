// Package testbus runs nijn listeners in memory, with no broker.
//
// Give a bus from [New] to one host or several, publish a message, then call
// [Bus.Wait]. It returns once every handler has finished, so a test never needs
// to sleep. [Published] and [Bus.Queue] show what happened.
//
// The bus passes the same conformance suite as the RabbitMQ driver. It starts
// no lasting goroutine, so it need not be closed, and it works inside a
// testing/synctest bubble if it is made there.
//
// It remembers every message, in memory only. It has no users, outages or
// restarts, and does not route by CC headers: test those on a real broker.
package testbus

import (
	"context"
	"fmt"
	"sync"

	"github.com/nijn/nijn/bus"
)

// Bus is a [bus.Bus] with a broker of its own, in memory. Make one with [New].
type Bus struct {
	broker   *broker
	settings bus.Settings

	// The broker's mutex guards these too.
	closed    bool
	consumers map[*consumer]struct{}
}

var _ bus.Bus = (*Bus)(nil)

// broker is the part that a real bus keeps on a server. One mutex guards it
// all, so that Wait never sees a message between two queues.
type broker struct {
	mu        sync.Mutex
	exchanges map[string]*exchange
	queues    map[string]*queue
	calls     map[string]*call // by reply address
	serial    uint64           // numbers routings, queue entries and calls

	published []*bus.Message
	faults    []error       // what the next Wait reports
	calmer    chan struct{} // closed when a queue stops being busy; nil while nobody waits
}

// Option changes a bus that [New] makes.
type Option func(*Bus)

// WithSettings sets the exchange, timeouts and limits. Zero fields keep their defaults.
func WithSettings(s bus.Settings) Option {
	return func(b *Bus) { b.settings = s.WithDefaults() }
}

// New returns a bus with no queues.
func New(opts ...Option) *Bus {
	br := &broker{exchanges: map[string]*exchange{}, queues: map[string]*queue{}, calls: map[string]*call{}}
	return br.dial(opts...)
}

func (br *broker) dial(opts ...Option) *Bus {
	b := &Bus{broker: br, settings: bus.Settings{}.WithDefaults(), consumers: map[*consumer]struct{}{}}
	for _, opt := range opts {
		opt(b)
	}
	return b
}

// Settings implements [bus.Bus].
func (b *Bus) Settings() bus.Settings { return b.settings }

// Connect implements [bus.Bus].
func (b *Bus) Connect(ctx context.Context) error {
	return b.connected(ctx, func() error { return nil })
}

// connected runs do with the broker locked, if the bus can be used.
func (b *Bus) connected(ctx context.Context, do func() error) error {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	if b.closed {
		return bus.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", bus.ErrUnavailable, err)
	}
	if err := b.broker.declareExchange(b.settings.Exchange); err != nil {
		return err
	}
	return do()
}

// Health implements [bus.Bus].
func (b *Bus) Health() error { return b.Connect(context.Background()) }

// Close implements [bus.Bus]. Queues and published messages can still be read.
func (b *Bus) Close() error {
	br := b.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	b.closed = true
	// All stop first, or one would be handed what another gives back.
	for c := range b.consumers {
		c.stop()
	}
	for c := range b.consumers {
		c.close()
	}
	for address, c := range br.calls {
		if c.caller == b {
			delete(br.calls, address)
			close(c.reply)
		}
	}
	return nil
}

func (br *broker) nextSerial() uint64 {
	br.serial++
	return br.serial
}

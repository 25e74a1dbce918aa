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
// To see how a service copes with faults, use [Bus.DuplicateNext],
// [Bus.DropNextReply], [Bus.RefuseNextPublish] and [Bus.Down].
//
// It remembers every message, in memory only. It has no users or
// restarts, and does not route by CC headers: test those on a real broker.
package testbus

import (
	"context"
	"fmt"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/driver/prefix"
)

// Bus is a [bus.Bus] with a broker of its own, in memory. Make one with [New].
type Bus struct {
	broker   *broker
	settings bus.Settings
	names    prefix.Names
	exchange bus.Exchange // that of the settings, by its full name
	invalid  error        // what is wrong with the prefix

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

	clock   clock
	mishaps mishaps
	down    bool
	orphans []*consumer // those whose queues have expired during the outage
	stalled int         // how many methods wait out an outage

	outboxes  []hostOutbox
	published []*bus.Message
	faults    []fault       // what the next Wait reports
	changed   chan struct{} // closed by wake; nil while nobody waits
}

// Option changes a bus that [New] makes.
type Option func(*Bus)

// WithSettings sets the exchange, prefix, timeouts and limits. Zero fields keep their defaults.
func WithSettings(s bus.Settings) Option {
	return func(b *Bus) { b.settings = s.WithDefaults() }
}

// New returns a bus with no queues.
func New(opts ...Option) *Bus {
	br := &broker{exchanges: map[string]*exchange{}, queues: map[string]*queue{}, calls: map[string]*call{}}
	br.mishaps.duplicates = map[string]int{}
	return br.dial(opts...)
}

func (br *broker) dial(opts ...Option) *Bus {
	b := &Bus{broker: br, settings: bus.Settings{}.WithDefaults(), consumers: map[*consumer]struct{}{}}
	for _, opt := range opts {
		opt(b)
	}
	b.settings.Clock = &br.clock
	b.names, b.invalid = prefix.For(b.settings)
	b.exchange = b.settings.Exchange
	b.exchange.Name = b.names.Full(b.exchange.Name)
	return b
}

// WithPrefix returns another bus on the same broker, with b's settings but the
// prefix p. Each is closed by itself.
//
// [Bus.Queues], [Bus.Queue], [Bus.Dispatch], [Bus.DuplicateNext], [Bus.Wait] and
// [Published] see only what is under their bus's prefix, by its logical names. A
// bus with no prefix sees everything, by full names. The other faults strike
// the whole broker.
func (b *Bus) WithPrefix(p string) *Bus {
	s := b.settings
	s.Prefix = p
	return b.broker.dial(WithSettings(s))
}

// ownQueues yields the queues under the prefix, with their logical names.
func (b *Bus) ownQueues(yield func(string, *queue) bool) {
	for full, q := range b.broker.queues {
		if name, own := b.names.Logical(full); own && !yield(name, q) {
			return
		}
	}
}

// Settings implements [bus.Bus].
func (b *Bus) Settings() bus.Settings { return b.settings }

// Connect implements [bus.Bus].
func (b *Bus) Connect(ctx context.Context) error {
	return b.connected(ctx, func() error {
		if o := delivery.OutboxFrom(ctx); o != nil {
			b.broker.outboxes = append(b.broker.outboxes, hostOutbox{o, b.names.Full("")})
		}
		return nil
	})
}

// connected runs do with the broker locked, once it is up.
func (b *Bus) connected(ctx context.Context, do func() error) error {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	if b.broker.down {
		if err := b.rideOut(ctx); err != nil {
			return err
		}
	}
	return b.use(ctx, do)
}

// use runs do if the bus can be used. It is called with the broker locked.
func (b *Bus) use(ctx context.Context, do func() error) error {
	if b.closed {
		return bus.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", bus.ErrUnavailable, err)
	}
	if b.invalid != nil {
		return b.invalid
	}
	if err := b.broker.declareExchange(b.exchange); err != nil {
		return err
	}
	return do()
}

// Health implements [bus.Bus].
func (b *Bus) Health() error {
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	return b.use(context.Background(), b.broker.health)
}

func (br *broker) health() error {
	if br.down {
		return errDown
	}
	return nil
}

// Reconnects implements [bus.Bus]. The test bus has no connections.
func (b *Bus) Reconnects() int64 { return 0 }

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
			br.abort(address, fmt.Errorf("%w: %w", bus.ErrUnknownOutcome, bus.ErrClosed))
		}
	}
	br.wake()
	return nil
}

func (br *broker) nextSerial() uint64 {
	br.serial++
	return br.serial
}

// Package rabbitmq is nijn's driver for RabbitMQ 3.10 and later.
//
// Services get it from hostbuilder and need not import it. [New] is for
// programs that keep their own settings, or share one bus between hosts.
//
// A bus holds one connection for publishing and, once it consumes or declares,
// a second one, so that a broker that blocks publishers still takes acks. It
// mends both by itself. It needs no broker plugin.
package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/prefix"
)

// Config says which broker to use, and how.
type Config struct {
	bus.Settings
	// URLs are amqp:// or amqps:// addresses of one cluster, tried in turn.
	// An option after the ? that the driver does not know is an error.
	URLs []string
	// TLS is copied for each connection, and needs every URL to be amqps://.
	// Nil trusts the system's CAs, or the URL's cacertfile.
	TLS *tls.Config
	// Logger is told of outages and recoveries. The default is slog.Default().
	Logger *slog.Logger
}

// Bus is a [bus.Bus] on RabbitMQ.
type Bus struct {
	settings bus.Settings
	names    prefix.Names
	log      *slog.Logger

	// life ends at Close, and with it every goroutine in running.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	closing sync.Once

	sending, receiving *link
	confirmed          lane[*confirmChannel]
	calls              lane[*callChannel]
	storedCalls        lane[*storedChannel]
	replies            lane[*channel]

	// inspecting declares nothing when it connects.
	inspecting *link

	// solitary holds a token while a suspected message runs.
	solitary chan struct{}

	mu        sync.Mutex
	consumers map[*consumer]struct{}
	declared  map[string]bus.Topology // what Declare was given, by topologyKey
	tending   sync.Once
}

var _ bus.Bus = (*Bus)(nil)

// New checks c and returns a bus. It connects on first use, or at [Bus.Connect].
func New(c Config) (*Bus, error) {
	addresses, err := parseAddresses(c)
	if err != nil {
		return nil, err
	}
	names, err := prefix.For(c.WithDefaults())
	if err != nil {
		return nil, fmt.Errorf("nijn: %w", err)
	}
	if c.TemporaryExpiry < 0 {
		return nil, fmt.Errorf("nijn: the expiry of temporary queues is %v; use a positive time, or 0 for the default", c.TemporaryExpiry)
	}
	b := &Bus{
		names:     names,
		declared:  map[string]bus.Topology{},
		settings:  c.WithDefaults(),
		log:       cmp.Or(c.Logger, slog.Default()),
		solitary:  make(chan struct{}, 1),
		consumers: map[*consumer]struct{}{},
	}
	b.life, b.end = context.WithCancel(context.Background())
	b.sending = newLink(b, "publishing", addresses, b.restore)
	b.receiving = newLink(b, "consuming", addresses, b.declareExchange)
	b.inspecting = newLink(b, "inspecting", addresses, func(*connection) error { return nil })
	b.confirmed.link, b.confirmed.open = b.sending, b.openConfirmChannel
	b.calls.link, b.calls.open = b.sending, b.openCallChannel
	b.storedCalls.link, b.storedCalls.open = b.sending, b.openStoredChannel
	b.replies.link, b.replies.open = b.sending, b.openReplyChannel
	return b, nil
}

// Settings implements [bus.Bus].
func (b *Bus) Settings() bus.Settings { return b.settings }

// Connect tries until ctx ends, and logs what it waits for. A wrong password,
// virtual host or certificate fails at once.
func (b *Bus) Connect(ctx context.Context) error {
	_, err := b.confirmed.get(ctx)
	if err == nil || errors.As(err, new(refusal)) {
		return err
	}
	return unsent(err)
}

// Health implements [bus.Bus].
func (b *Bus) Health() error {
	conn, err := b.sending.now()
	if err != nil {
		return err
	}
	if alarm := conn.alarm.Load(); alarm != nil {
		return alarm
	}
	return nil
}

// Close implements [bus.Bus]. It takes a few seconds at most, whatever the broker does.
func (b *Bus) Close() error {
	b.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		var closing sync.WaitGroup
		for _, c := range b.liveConsumers() {
			// What a consumer cannot settle in time, the broker delivers again.
			closing.Go(func() { _ = c.Close(ctx) })
		}
		closing.Wait()

		b.mu.Lock()
		b.end()
		b.mu.Unlock()
		b.running.Wait()
	})
	return nil
}

// spawn runs f on a goroutine that Close waits for, unless the bus is closed.
// f must end once the bus's life or its connections do.
func (b *Bus) spawn(f func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	b.running.Go(f)
	return true
}

// await runs f but stops waiting for it when ctx ends. The AMQP client's calls
// have no timeout; an abandoned one ends with its connection.
func (b *Bus) await(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	if !b.spawn(func() { result <- f() }) {
		return bus.ErrClosed
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from the broker: %w", ctx.Err())
	}
}

func (b *Bus) liveConsumers() []*consumer {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.consumers))
}

// unsent marks an error that came up before anything went on the wire.
func unsent(cause error) error {
	if errors.Is(cause, bus.ErrClosed) || errors.Is(cause, bus.ErrRefused) {
		return cause
	}
	return fmt.Errorf("%w: %w", bus.ErrUnavailable, cause)
}

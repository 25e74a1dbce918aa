// Package transport is the RabbitMQ driver's connections, and all that it sends
// over them: publishes, calls, replies and declarations.
//
// Start with [New]. It consumes no queue; package consume does, on a [Client].
package transport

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

// Config is rabbitmq.Config, which explains the fields.
type Config struct {
	bus.Settings
	URLs      []string
	RenewURLs func() ([]string, error)
	TLS       *tls.Config
	Logger    *slog.Logger
}

// Client keeps its connections to one broker open, until it is closed.
type Client struct {
	settings bus.Settings
	Names    prefix.Names
	Log      *slog.Logger

	// Life ends at Close, and with it every goroutine in running.
	Life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	closing sync.Once

	addresses addressBook
	renews    bool // the addresses can change
	channels  channelTally
	apart     knownNames // the queues that may not use a common channel
	advised   knownNames // the queues whose ack timeout has been looked into

	sending, receiving *link
	confirmed          sharedChannel[*confirmChannel]
	replyQueue         sharedChannel[*wayBack]
	requests           sharedChannel[*requestChannel]
	replies            sharedChannel[*Channel]

	// inspecting declares nothing when it connects.
	inspecting *link

	mu       sync.Mutex
	users    map[*User]struct{}
	declared map[string]bus.Topology // what Declare was given, by topologyKey
	tending  sync.Once
}

// New checks c and returns a client. It connects on first use, or at [Client.Connect].
func New(c Config) (*Client, error) {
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
	b := &Client{
		Names:    names,
		declared: map[string]bus.Topology{},
		settings: c.WithDefaults(),
		Log:      cmp.Or(c.Logger, slog.Default()),
		users:    map[*User]struct{}{},
	}
	b.addresses, b.renews = addressBook{log: b.Log, config: c, known: addresses}, c.RenewURLs != nil
	b.Life, b.end = context.WithCancel(context.Background())
	b.sending = newLink(b, "publishing", addresses[0], b.restore)
	b.receiving = newLink(b, "consuming", addresses[0], b.declareExchange)
	b.inspecting = newLink(b, "inspecting", addresses[0], func(*Connection) error { return nil })
	b.confirmed.link, b.confirmed.open = b.sending, b.openConfirmChannel
	b.replyQueue.link, b.replyQueue.open = b.sending, b.openReplyQueue
	b.requests.link, b.requests.open = b.sending, b.openRequestChannel
	b.replies.link, b.replies.open = b.sending, b.openReplyChannel
	return b, nil
}

// Settings implements [bus.Bus].
func (b *Client) Settings() bus.Settings { return b.settings }

// Connect implements [bus.Bus].
func (b *Client) Connect(ctx context.Context) error {
	_, err := b.confirmed.get(ctx)
	if err == nil || errors.As(err, new(refusal)) {
		return err
	}
	return unsent(err)
}

// Health implements [bus.Bus].
func (b *Client) Health() error {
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
func (b *Client) Close() error {
	b.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		var closing sync.WaitGroup
		for _, u := range b.currentUsers() {
			// What a consumer cannot settle in time, the broker delivers again.
			closing.Go(func() { _ = u.Close(ctx) })
		}
		closing.Wait()

		b.mu.Lock()
		b.end()
		b.mu.Unlock()
		b.running.Wait()
	})
	return nil
}

// Spawn runs f on a goroutine that Close waits for, unless the client is closed.
// f must end once the client's Life or its connections do.
func (b *Client) Spawn(f func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Life.Err() != nil {
		return false
	}
	b.running.Go(f)
	return true
}

// Await runs f but stops waiting for it when ctx ends. The AMQP client's calls
// have no timeout; an abandoned one ends with its connection.
func (b *Client) Await(ctx context.Context, f func() error) error {
	result := make(chan error, 1)
	if !b.Spawn(func() { result <- f() }) {
		return bus.ErrClosed
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("no answer from the broker: %w", ctx.Err())
	}
}

// Receiving waits for the connection that consumes and declares.
func (b *Client) Receiving(ctx context.Context) (*Connection, error) { return b.receiving.get(ctx) }

// ReceivingNow returns that connection if it is up.
func (b *Client) ReceivingNow() (*Connection, error) { return b.receiving.now() }

// Inspecting waits for a connection that has declared nothing.
func (b *Client) Inspecting(ctx context.Context) (*Connection, error) { return b.inspecting.get(ctx) }

// User is a consumer, as far as the client looks after it.
type User struct {
	// Topology has full names. Declare is called whenever the broker may have lost it.
	Topology bus.Topology
	Declare  func(*Connection) error
	// Close is called when the client closes.
	Close func(context.Context) error
}

// Join looks after u until leave is called.
func (b *Client) Join(u *User) (leave func()) {
	b.mu.Lock()
	b.users[u] = struct{}{}
	b.mu.Unlock()
	b.tending.Do(func() { b.Spawn(b.tend) })
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.users, u)
	}
}

func (b *Client) currentUsers() []*User {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.users))
}

// unsent marks an error that came up before anything went on the wire.
func unsent(cause error) error {
	if errors.Is(cause, bus.ErrClosed) || errors.Is(cause, bus.ErrRefused) || errors.Is(cause, bus.ErrLimit) {
		return cause
	}
	return fmt.Errorf("%w: %w", bus.ErrUnavailable, cause)
}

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
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/consume"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// Config says which broker to use, and how.
type Config struct {
	bus.Settings
	// URLs are amqp:// or amqps:// addresses of one cluster, tried in turn.
	// An option after the ? that the driver does not know is an error.
	URLs []string
	// RenewURLs, if set, is asked for the URLs before each dial, and every few
	// seconds for a new password or OAuth 2 token to give to open connections.
	// After an error, which is logged and so must hold no secret, the last ones serve.
	RenewURLs func() ([]string, error)
	// TLS is copied for each connection, and needs every URL to be amqps://.
	// Nil trusts the system's CAs, or the URL's cacertfile.
	TLS *tls.Config
	// Logger is told of outages and recoveries. The default is slog.Default().
	Logger *slog.Logger
}

// Bus is a [bus.Bus] on RabbitMQ.
type Bus struct {
	client *transport.Client
}

var _ bus.Bus = (*Bus)(nil)

// New checks c and returns a bus. It connects on first use, or at [Bus.Connect].
func New(c Config) (*Bus, error) {
	client, err := transport.New(transport.Config(c))
	if err != nil {
		return nil, err
	}
	return &Bus{client}, nil
}

// Settings implements [bus.Bus].
func (b *Bus) Settings() bus.Settings { return b.client.Settings() }

// Connect tries until ctx ends, and logs what it waits for. A wrong password,
// virtual host or certificate fails at once.
func (b *Bus) Connect(ctx context.Context) error { return b.client.Connect(ctx) }

// Declare implements [bus.Bus]. All but temporary queues are declared again
// whenever the broker may have lost them.
func (b *Bus) Declare(ctx context.Context, t bus.Topology) error { return b.client.Declare(ctx, t) }

// Publish implements [bus.Bus]. What was unconfirmed when a connection broke
// is sent again, with the same id, so it may be stored twice.
func (b *Bus) Publish(ctx context.Context, msgs ...bus.Message) error {
	return b.client.Publish(ctx, msgs...)
}

// Call implements [bus.Bus]. If the connection breaks before the reply, the
// call fails with [bus.ErrUnknownOutcome]. A Transient request is never sent
// twice; any other is sent until it is confirmed, as by Publish.
//
// A full queue gives [bus.ErrRefused]. In a fast run of Transient requests to a
// queue that has never refused, those under way as it fills time out instead.
func (b *Bus) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	return b.client.Call(ctx, request)
}

// Reply implements [bus.Bus].
func (b *Bus) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	return b.client.Reply(ctx, replyTo, reply)
}

// Consume implements [bus.Bus].
func (b *Bus) Consume(ctx context.Context, s bus.Subscription) (bus.Consumer, error) {
	return consume.Open(ctx, b.client, s)
}

// Compact implements [bus.Bus].
func (b *Bus) Compact(ctx context.Context, queue string, entry []byte, merge func([][]byte) []byte) error {
	return lock.Compact(ctx, b.client, queue, entry, merge)
}

// Health implements [bus.Bus].
func (b *Bus) Health() error { return b.client.Health() }

// Reconnects returns how many connections have been made again after a loss.
// A bus has one to publish and one to consume, so an outage can add two.
func (b *Bus) Reconnects() int64 { return b.client.Reconnects() }

// Close implements [bus.Bus]. It takes a few seconds at most, whatever the broker does.
func (b *Bus) Close() error { return b.client.Close() }

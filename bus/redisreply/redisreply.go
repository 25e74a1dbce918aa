// Package redisreply sends the replies to commands over Redis pub/sub, and
// keeps those of never-expiring commands for a caller that stopped waiting.
//
// Register [Module] on both sides; handlers and callers do not change. A
// program with no host wraps its bus with [New]. [Collect] fetches a late reply.
//
// Requests still go through the broker, and so does any reply that Redis
// cannot take.
package redisreply

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/nijn/nijn/bus"
)

// Option changes a default of [Module] or [New].
type Option func(*options)

type options struct {
	keep, timeout time.Duration
	log           *slog.Logger
}

// KeepFor sets how long a responder keeps the reply to a never-expiring
// command, for [Collect]. The default is 10 minutes.
func KeepFor(d time.Duration) Option { return func(o *options) { o.keep = d } }

// Timeout sets how long a responder waits for Redis before it replies the
// ordinary way. The default is 250 ms.
func Timeout(d time.Duration) Option { return func(o *options) { o.timeout = d } }

// Logger sets where outages are reported. The default is the host's logger, or slog.Default().
func Logger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// Replies is a [bus.Bus] whose replies go over Redis when they can.
// Under [Module] it can be injected, for [Collect].
type Replies struct {
	under
	options options
	link    atomic.Pointer[link] // nil with no Redis, and while stopped
}

// Under this name the embed adds no exported field.
type under = bus.Bus

// New wraps b, and subscribes in the background; Redis need not be up.
// Closing the result closes b, and leaves the client to its maker.
func New(b bus.Bus, client redis.UniversalClient, opts ...Option) (*Replies, error) {
	if b == nil || isNil(client) {
		return nil, errors.New("redisreply.New: the bus or the client is nil")
	}
	r, err := newReplies(opts)
	if err != nil {
		return nil, err
	}
	r.wrap(b, slog.Default())
	r.link.Store(openLink(client, false, b.Settings(), r.options))
	return r, nil
}

func isNil(client redis.UniversalClient) bool { return client == nil || client == (*redis.Client)(nil) }

func newReplies(opts []Option) (*Replies, error) {
	o := options{keep: 10 * time.Minute, timeout: 250 * time.Millisecond}
	for _, apply := range opts {
		apply(&o)
	}
	if o.keep < time.Millisecond {
		return nil, fmt.Errorf("redisreply.KeepFor: %v is too short; give a millisecond or more", o.keep)
	}
	if o.timeout <= 0 {
		return nil, fmt.Errorf("redisreply.Timeout: %v is no time to wait; give a duration above zero", o.timeout)
	}
	return &Replies{options: o}, nil
}

func (r *Replies) wrap(b bus.Bus, log *slog.Logger) bus.Bus {
	r.under = b
	if r.options.log == nil {
		r.options.log = log
	}
	return r
}

// Unwrap returns the bus beneath.
func (r *Replies) Unwrap() bus.Bus { return r.under }

// Subscribed reports whether calls now ask for their reply over Redis.
// Health ignores Redis, since the bus works without it.
func (r *Replies) Subscribed() bool {
	l := r.link.Load()
	return l != nil && l.subscribed.Load()
}

// Connect implements [bus.Bus]. It gives Redis up to a second, and succeeds without it.
func (r *Replies) Connect(ctx context.Context) error {
	if l := r.link.Load(); l != nil {
		l.awaitFirstTry(ctx)
	}
	return r.under.Connect(ctx)
}

// Close unsubscribes, and closes the bus beneath.
func (r *Replies) Close() error {
	return errors.Join(r.under.Close(), r.stop(context.Background()))
}

func (r *Replies) stop(ctx context.Context) error {
	if l := r.link.Swap(nil); l != nil {
		return l.close(ctx)
	}
	return nil
}

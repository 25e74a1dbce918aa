package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
)

const (
	restoreTimeout = 5 * time.Second
	unboundTimeout = 500 * time.Millisecond
	tendEvery      = 30 * time.Second
)

// declareExchange runs first on every new connection.
func (b *Bus) declareExchange(conn *connection) error {
	ctx, cancel := context.WithTimeout(b.life, restoreTimeout)
	defer cancel()

	err := b.await(ctx, func() error {
		return conn.declare(bus.Topology{Exchanges: []bus.Exchange{b.settings.Exchange}})
	})
	switch {
	case errors.As(err, new(*bus.ConflictError)):
		return refusal{err}
	case errors.Is(err, bus.ErrRefused):
		// A user who may only send commands has no use for the exchange.
		b.log.Debug("cannot declare the exchange", "cause", err.Error())
		return nil
	}
	return err
}

// restore declares the exchange and what this bus's consumers need. It runs
// before anything is published on a new connection: on an emptied broker, an
// event that came before its binding would be confirmed and lost.
func (b *Bus) restore(conn *connection) error {
	if err := b.declareExchange(conn); err != nil {
		return err
	}
	// One queue's fault must not stop all publishing, nor delay the other
	// queues' bindings. Its consumer reports it.
	var declaring sync.WaitGroup
	for _, c := range b.liveConsumers() {
		declaring.Go(func() {
			ctx, cancel := context.WithTimeout(b.life, restorePatience(c.sub.Topology))
			defer cancel()
			if err := b.await(ctx, func() error { return conn.declare(c.sub.Topology) }); err != nil && (ctx.Err() != nil || conn.gone()) {
				b.log.Warn("a queue is not declared again yet", "queue", c.sub.Queue, "cause", err)
			}
		})
	}
	declaring.Wait()
	return nil
}

// restorePatience is short where no binding is at stake, since the sender to a
// missing queue is told so. The broker does not answer for a classic queue
// whose node is down, and command queues are classic.
func restorePatience(t bus.Topology) time.Duration {
	if slices.ContainsFunc(t.Queues, func(q bus.Queue) bool { return len(q.Bindings) > 0 }) {
		return restoreTimeout
	}
	return unboundTimeout
}

// tend restores now and then, because the broker tells nobody when an
// exchange, a binding or a delay queue is deleted.
func (b *Bus) tend() {
	for sleep(b.life, tendEvery) {
		if conn, err := b.receiving.now(); err == nil {
			if err := b.restore(conn); err != nil && b.life.Err() == nil {
				b.log.Warn("cannot declare the exchange again", "cause", err.Error())
			}
		}
	}
}

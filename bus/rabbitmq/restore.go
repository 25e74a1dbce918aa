package rabbitmq

import (
	"context"
	"errors"
	"time"

	"github.com/nijn/nijn/bus"
)

const (
	restoreTimeout = 5 * time.Second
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
	ctx, cancel := context.WithTimeout(b.life, restoreTimeout)
	defer cancel()
	for _, c := range b.liveConsumers() {
		// One queue's fault must not stop all publishing. Its consumer reports it.
		if err := b.await(ctx, func() error { return conn.declare(c.sub.Topology) }); ctx.Err() != nil || conn.gone() {
			b.log.Warn("cannot declare a queue again", "queue", c.sub.Queue, "cause", err)
			break
		}
	}
	return nil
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

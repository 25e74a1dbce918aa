package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

const (
	restoreTimeout = 5 * time.Second
	unboundTimeout = 500 * time.Millisecond
	tendEvery      = 30 * time.Second
	// restoreChannels stays well below the channels that a connection may have.
	restoreChannels = 128
)

// declareExchange runs first on every new connection.
func (b *Client) declareExchange(conn *Connection) error {
	ctx, cancel := context.WithTimeout(b.Life, restoreTimeout)
	defer cancel()

	var err error
	for _, e := range b.OwnExchanges() {
		if err == nil || errors.Is(err, bus.ErrRefused) {
			err = b.Await(ctx, func() error { return b.DeclareOn(conn, bus.Topology{Exchanges: []bus.Exchange{e}}) })
		}
	}
	switch {
	case errors.As(err, new(*bus.ConflictError)):
		return refusal{err}
	case errors.Is(err, bus.ErrRefused):
		// A user who may only send commands has no use for the exchange.
		b.Log.Debug("cannot declare the exchange", "cause", err.Error())
		return nil
	}
	return err
}

// OwnExchanges are those that the settings call for.
func (b *Client) OwnExchanges() []bus.Exchange {
	own := []bus.Exchange{b.settings.Exchange}
	own[0].Name = b.Names.Full(own[0].Name)
	if direct := b.Names.Direct(); direct != "" {
		own = append(own, bus.Exchange{Name: direct, Kind: bus.Direct})
	}
	return own
}

// remember keeps what is lasting in t for restore.
func (b *Client) remember(t bus.Topology) {
	t.Queues = slices.DeleteFunc(slices.Clone(t.Queues), func(q bus.Queue) bool { return q.Temporary })
	b.mu.Lock()
	b.declared[topologyKey(t)] = t
	b.mu.Unlock()
	b.tending.Do(func() { b.Spawn(b.tend) })
	_, _ = b.sending.now() // starts the connection that restores after an outage
}

func topologyKey(t bus.Topology) string { return fmt.Sprintf("%#v", t) }

// duty is a topology that the bus keeps declared.
type duty struct {
	topology bus.Topology
	declare  func(*Connection) error
}

func (b *Client) duties() []duty {
	b.mu.Lock()
	declared := maps.Clone(b.declared)
	b.mu.Unlock()
	var all []duty
	for _, u := range b.currentUsers() {
		all = append(all, duty{u.Topology, u.Declare})
		delete(declared, topologyKey(u.Topology))
	}
	for _, t := range declared {
		all = append(all, b.dutyFor(t))
	}
	return all
}

func (b *Client) dutyFor(t bus.Topology) duty {
	return duty{t, func(conn *Connection) error { return b.DeclareOn(conn, t) }}
}

// exchangesOf returns each exchange of the duties once.
func exchangesOf(duties []duty) map[string]bus.Exchange {
	all := map[string]bus.Exchange{}
	for _, d := range duties {
		for _, e := range d.topology.Exchanges {
			all[e.Name] = e
		}
	}
	return all
}

// restore declares the exchange, what Declare was given and what this bus's
// consumers need. It runs before anything is published on a new connection: on
// an emptied broker, an event that came before its binding would be confirmed and lost.
func (b *Client) restore(conn *Connection) error {
	if err := b.declareExchange(conn); err != nil {
		return err
	}
	// Exchanges go first, since one topology may bind to another's.
	duties := b.duties()
	var exchanges []duty
	for _, e := range exchangesOf(duties) {
		if !slices.Contains(b.OwnExchanges(), e) {
			exchanges = append(exchanges, b.dutyFor(bus.Topology{Exchanges: []bus.Exchange{e}}))
		}
	}
	b.fulfil(conn, exchanges)
	b.fulfil(conn, append(duties, duty{declare: func(*Connection) error { return b.rebindReplies() }}))
	return nil
}

// fulfil works side by side: one queue's fault must not stop all publishing,
// nor delay the other queues' bindings.
func (b *Client) fulfil(conn *Connection, duties []duty) {
	var declaring errgroup.Group
	declaring.SetLimit(restoreChannels)
	for _, d := range duties {
		declaring.Go(func() error {
			ctx, cancel := context.WithTimeout(b.Life, restorePatience(d.topology))
			defer cancel()
			err := b.Await(ctx, func() error { return d.declare(conn) })
			if err != nil && b.Life.Err() == nil && !errors.Is(err, bus.ErrClosed) {
				b.Log.Warn("something is not declared again yet", "queue", firstQueue(d.topology), "cause", err.Error())
			}
			return nil
		})
	}
	_ = declaring.Wait() // each has logged its fault
}

func firstQueue(t bus.Topology) string {
	if len(t.Queues) == 0 {
		return ""
	}
	return t.Queues[0].Name
}

// restorePatience is short where no binding is at stake, since the sender to a
// missing queue is told so. The broker does not answer for a classic queue
// whose node is down, and command queues are classic.
func restorePatience(t bus.Topology) time.Duration {
	if len(t.Queues) == 0 || slices.ContainsFunc(t.Queues, func(q bus.Queue) bool { return len(q.Bindings) > 0 }) {
		return restoreTimeout
	}
	return unboundTimeout
}

// tend restores now and then, because the broker tells nobody when an
// exchange, a binding or a delay queue is deleted.
func (b *Client) tend() {
	for wait.For(b.Life, tendEvery) {
		if conn, err := b.receiving.now(); err == nil {
			if err := b.restore(conn); err != nil && b.Life.Err() == nil {
				b.Log.Warn("cannot declare the exchange again", "cause", err.Error())
			}
		}
	}
}

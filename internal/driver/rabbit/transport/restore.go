package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

const (
	restoreTimeout = 5 * time.Second
	unboundTimeout = 500 * time.Millisecond
	tendEvery      = 30 * time.Second
	// restoreChannels is as many as senders use later on.
	restoreChannels = 4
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
	exchanges, bound, unbound := b.stages()
	for _, stage := range [][]duty{exchanges, bound} {
		if _, err := b.fulfil(conn, stage, restoreChannels, restoreTimeout); err != nil {
			return err
		}
	}
	// The sender to a missing queue is told so, and need not wait long. The broker
	// does not answer for a classic queue whose node is down, and command queues are classic.
	for len(unbound) > 0 {
		n := min(len(unbound), restoreChannels)
		late, err := b.fulfil(conn, unbound[:n], n, unboundTimeout)
		if unbound = unbound[n:]; late {
			b.Spawn(func() { _, _ = b.fulfil(conn, unbound, 1, restoreTimeout) }) // it logs its faults
		}
		if late || err != nil {
			return err
		}
	}
	return nil
}

// restores lets those who ask for a redeclare at the same time share one.
type restores struct {
	begun atomic.Int64
	mu    sync.Mutex
	err   error // of the last
}

// redeclare is restore for a connection that is in use, and has one channel to spare.
func (b *Client) redeclare(conn *Connection) error {
	r := &conn.restores
	before := r.begun.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun.CompareAndSwap(before, before+1) {
		if r.err = b.declareExchange(conn); r.err == nil {
			_, r.err = b.fulfil(conn, slices.Concat(b.stages()), 1, restoreTimeout)
		}
	}
	return r.err
}

// stages returns the duties in the order of their urgency. Exchanges go first,
// since one topology may bind to another's.
func (b *Client) stages() (exchanges, bound, unbound []duty) {
	duties := b.duties()
	for _, e := range exchangesOf(duties) {
		if !slices.Contains(b.OwnExchanges(), e) {
			exchanges = append(exchanges, b.dutyFor(bus.Topology{Exchanges: []bus.Exchange{e}}))
		}
	}
	bound = []duty{{declare: func(*Connection) error { return b.rebindReplies() }}}
	for _, d := range duties {
		if len(d.topology.Queues) == 0 || slices.ContainsFunc(d.topology.Queues, func(q bus.Queue) bool { return len(q.Bindings) > 0 }) {
			bound = append(bound, d)
		} else {
			unbound = append(unbound, d)
		}
	}
	return exchanges, bound, unbound
}

// fulfil works on so many duties at once, and reports whether it has left one
// to finish by itself. One queue's fault must not stop all publishing, so it
// fails only for want of channels that no such duty holds.
func (b *Client) fulfil(conn *Connection, duties []duty, channels int, patience time.Duration) (late bool, err error) {
	var overdue atomic.Bool
	declaring, going := errgroup.WithContext(b.Life)
	declaring.SetLimit(channels)
	for _, d := range duties {
		declaring.Go(func() error {
			if going.Err() != nil || conn.Gone() {
				return nil
			}
			patience := patience
			if overdue.Load() && channels > 1 {
				patience = unboundTimeout // a node is down, and publishers are waiting
			}
			ctx, cancel := context.WithTimeout(b.Life, patience)
			defer cancel()
			err := b.Await(ctx, func() error { return d.declare(conn) })
			if err != nil && b.Life.Err() == nil && !errors.Is(err, bus.ErrClosed) {
				b.Log.Warn("something is not declared again yet", "queue", firstQueue(d.topology), "cause", err.Error())
			}
			if errors.Is(err, context.DeadlineExceeded) {
				overdue.Store(true)
			}
			if isShortage(err) && !overdue.Load() {
				return err
			}
			return nil
		})
	}
	err = declaring.Wait()
	return overdue.Load(), err
}

func firstQueue(t bus.Topology) string {
	if len(t.Queues) == 0 {
		return ""
	}
	return t.Queues[0].Name
}

// tend restores now and then, because the broker tells nobody when an
// exchange, a binding or a delay queue is deleted.
func (b *Client) tend() {
	for wait.For(b.Life, tendEvery) {
		if conn, err := b.receiving.now(); err == nil {
			if err := b.redeclare(conn); err != nil && b.Life.Err() == nil {
				b.Log.Warn("cannot declare the topology again", "cause", err.Error())
			}
		}
	}
}

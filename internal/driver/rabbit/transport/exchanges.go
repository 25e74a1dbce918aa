package transport

import (
	"context"
	"fmt"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"

	"github.com/nijn/nijn/bus"
)

// maxKnownNames bounds what is remembered, since routing keys can be without number.
const maxKnownNames = 100_000

// knownNames are exchanges, queues or rights that one connection has seen on the broker.
type knownNames struct {
	mu      sync.RWMutex
	names   map[string]bool
	looking singleflight.Group
}

func (k *knownNames) has(name string) bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.names[name]
}

func (k *knownNames) add(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.names == nil || len(k.names) == maxKnownNames {
		k.names = map[string]bool{}
	}
	k.names[name] = true
}

func (k *knownNames) forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.names = nil
}

// checkExchange fails with [bus.ErrRefused] if the exchange is missing. A
// message sent there would close a channel that others share.
func (b *Client) checkExchange(ctx context.Context, conn *Connection, name string) error {
	if name == "" || conn.exchanges.has(name) {
		return nil
	}
	return conn.shareTrial(ctx, &conn.exchanges.looking, name, func() error { return b.lookFor(conn, name) })
}

func (b *Client) lookFor(conn *Connection, name string) error {
	d := Declarer{conn: conn}
	defer d.Close()
	err := d.FindExchange(name)
	if Objection(err) != nil && b.keepsExchange(name) && b.redeclare(conn) == nil {
		err = d.FindExchange(name)
	}
	switch o := Objection(err); {
	case err == nil || o != nil && o.Code == amqp.AccessRefused:
		// Some brokers let a user publish to an exchange, but not ask about it.
		conn.exchanges.add(name)
		return nil
	case o != nil:
		return fmt.Errorf("%w: there is no exchange %q; declare it first", bus.ErrRefused, name)
	}
	return err
}

// keepsExchange reports whether restore would declare the exchange.
func (b *Client) keepsExchange(name string) bool {
	_, declared := exchangesOf(b.duties())[name]
	return declared || slices.ContainsFunc(b.OwnExchanges(), func(e bus.Exchange) bool { return e.Name == name })
}

// vet fails if the broker would close the channel or the connection over m,
// which is new and has its address on the wire.
func (b *Client) vet(ctx context.Context, conn *Connection, m *bus.Message) error {
	if err := conn.checkNew(m); err != nil {
		return err
	}
	return b.vetBody(ctx, conn, m)
}

// vetCopy is vet for a message that has been on the wire, and may fill its frame.
func (b *Client) vetCopy(ctx context.Context, conn *Connection, m *bus.Message) error {
	if err := conn.checkFrame(m, 0); err != nil {
		return err
	}
	return b.vetBody(ctx, conn, m)
}

func (b *Client) vetBody(ctx context.Context, conn *Connection, m *bus.Message) error {
	if err := b.checkRights(ctx, conn, m); err != nil {
		return err
	}
	return b.checkBody(ctx, conn, m)
}

// clearToSend waits until m may be written. It is no error if the connection is
// lost meanwhile: writing then fails, and the sender starts over.
func (b *Client) clearToSend(ctx context.Context, conn *Connection, m *bus.Message) error {
	err := b.vet(ctx, conn, m)
	if err == nil || conn.Gone() {
		err = conn.admit(ctx)
	}
	if err != nil {
		return unsent(err)
	}
	return nil
}

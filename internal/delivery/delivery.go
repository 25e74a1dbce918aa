// Package delivery carries the message in hand through a handler's context,
// from the host to the listener and publisher packages.
package delivery

import (
	"context"

	"github.com/nijn/nijn/bus"
)

// Context is a handler's context. It is a type of its own, and no
// context.WithValue, so that a delivery costs one allocation.
type Context struct {
	context.Context
	Message *bus.Message
	Queue   string
	Attempt int // from 1
	// Host tells one host's handlers from another's. It is the root of their contexts.
	Host context.Context
	// Depth counts the calls above this one that did not pass the broker.
	Depth int
}

type key struct{}

// Value makes the context findable by [From].
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return c
	}
	return c.Context.Value(k)
}

// From returns the delivery that ctx descends from, or nil outside a handler.
func From(ctx context.Context) *Context {
	c, _ := ctx.Value(key{}).(*Context)
	return c
}

// CorrelationID returns the id that ties this message to the one that began
// its conversation. A message without one begins a conversation itself.
func (c *Context) CorrelationID() string {
	if id, ok := c.Message.Headers.Text(bus.HeaderCorrelation); ok && id != "" && len(id) <= bus.MaxName {
		return id
	}
	if c.Message.CorrelationID != "" {
		return c.Message.CorrelationID
	}
	return c.Message.ID
}

// Package delivery carries the message in hand through a handler's context,
// from the host to the listener and publisher packages.
package delivery

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
)

// Context is a handler's context. It is a type of its own, and no
// context.WithValue, so that a delivery costs one allocation.
type Context struct {
	context.Context
	Message  *bus.Message
	Queue    string
	Attempt  int // from 1
	Replayed bool
	// Batch is set for a method that takes a slice.
	Batch []*Context
	// Previous is the last result in a command's chain.
	Previous any
	// Host tells one host's handlers from another's. It is the root of their contexts.
	Host context.Context
	// Depth counts the calls above this one that did not pass the broker.
	Depth int
	// Clock is the bus's.
	Clock bus.Clock

	whyNil atomic.Value
}

// NoteNil keeps the reason for which the handler has been given a nil, in case it goes on to use that.
func (c *Context) NoteNil(why string) {
	if len(c.Batch) > 0 {
		c = c.Batch[0]
	}
	c.whyNil.Store(why)
}

// WhyNil returns what NoteNil was last given, or "".
func (c *Context) WhyNil() string {
	why, _ := c.whyNil.Load().(string)
	return why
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

// Stop is the error by which a handler ends its chain. Its text is the reason.
type Stop string

func (s Stop) Error() string { return string(s) }

// Later is the error by which a handler puts its message off, for that long.
type Later time.Duration

func (l Later) Error() string { return "put off for " + time.Duration(l).String() }

// AsStop finds a Stop in err. One that is joined to another error does not count, or it would hide a failure.
func AsStop(err error) (Stop, bool) {
	for range 100 {
		if stop, ok := err.(Stop); ok || err == nil { //nolint:errorlint // errors.As would look into joins
			return stop, ok
		}
		err = errors.Unwrap(err)
	}
	return "", false
}

// Package dispatch makes one attempt at a queue's messages, from delivery to verdict.
//
// Start with [New], and give jobs to an [Attempt]. A single message is a batch
// of one. When a job runs, and when its [Verdict] is carried out, is for
// package intake to say.
package dispatch

import (
	"context"
	"log/slog"
	"reflect"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

// Config is what all queues of a host have in common.
type Config struct {
	Bus bus.Bus
	Log *slog.Logger
	// Handling is the root of every handler's context. It ends when a shutdown runs out of time.
	Handling context.Context

	Factories  map[*routes.Listener]Factory
	Middleware []listener.Middleware
	Inbox      Inbox
	Observers  []Observer

	ListenFrom        time.Time
	ExcludeExceptions []string
}

// Factory gives out pointers to one listener type.
type Factory struct {
	Shared reflect.Value // invalid if every handler is scoped to its message
	Create func() (reflect.Value, error)
}

// Observer is told of each attempt at a message.
type Observer interface {
	// Begin returns the parent of the handlers' contexts.
	Begin(ctx context.Context, queue string, m *bus.Message, attempt int) context.Context
	// Reply may add headers to a command's reply.
	Reply(ctx context.Context, reply *bus.Message)
	// End gets a context that descends from Begin's, and what the handlers returned.
	End(ctx context.Context, outcome Outcome, err error)
}

// Pipeline is one queue's handlers, ready to run. It is safe for concurrent use.
type Pipeline struct {
	route  *routes.Queue
	config *Config
	log    *slog.Logger
	bodies *codec.Set
	clock  bus.Clock
	index
	skips
}

// New prepares the handlers of a queue.
func New(route *routes.Queue, c *Config) *Pipeline {
	p := &Pipeline{route: route, config: c, log: c.Log.With("queue", route.Name), bodies: codec.New(c.Bus.Settings())}
	p.clock = c.Bus.Settings().WithDefaults().Clock
	p.reportTo(p.log, c.ListenFrom)
	handlers := make([]*handler, len(route.Handlers))
	for i, r := range route.Handlers {
		handlers[i] = newHandler(r, c.Factories[r.Listener], p.bodies)
	}
	p.index = newIndex(handlers)
	return p
}

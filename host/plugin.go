package host

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Plugin is how an add-on, such as package telemetry, takes part in a host.
// Its constructor, given to [ProvidePlugin], cannot depend on the publisher.
// Every field is optional.
type Plugin struct {
	// Order places its middleware: below zero outside the user's, and above zero inside.
	Order   int
	Handler listener.Middleware
	Publish publisher.Middleware

	// Inbox runs around the handlers that are tagged inbox:"true", inside all middleware.
	Inbox listener.Middleware

	// Health adds a fault to the host's. It answers at once.
	Health   func() error
	Observer Observer
	// Log wraps the handler of the logger that the host and its listeners use.
	Log func(slog.Handler) slog.Handler
	// Attach is given the host's bus before anything starts.
	Attach func(bus.Bus, *slog.Logger) error
}

// ProvidePlugin returns an option for RegisterDependencies. The constructor is
// one for fx, and returns a Plugin, with or without an error.
func ProvidePlugin(constructor any) fx.Option {
	return fx.Provide(fx.Annotated{Group: "nijn.plugins", Target: constructor})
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

// Outcome is what became of an attempt.
type Outcome string

// The outcomes.
const (
	Handled  Outcome = "handled"
	Failed   Outcome = "failed" // and is not tried again or parked, like a command
	Retried  Outcome = "retried"
	Parked   Outcome = "parked"
	Skipped  Outcome = "skipped"  // as too old, expired or not asked for
	Returned Outcome = "returned" // to its queue, by a shutdown
)

// plugIn sets the host's middleware and observers, and returns the publisher's middleware.
func (h *MicroserviceHost) plugIn(plugins []Plugin) (publish []publisher.Middleware, err error) {
	plugins = slices.Clone(plugins)
	for _, m := range h.config.HandlerMiddleware {
		plugins = append(plugins, Plugin{Handler: m})
	}
	for _, m := range h.config.PublishMiddleware {
		plugins = append(plugins, Plugin{Publish: m})
	}
	slices.SortStableFunc(plugins, func(a, b Plugin) int { return cmp.Compare(a.Order, b.Order) })
	for _, p := range plugins {
		if p.Handler != nil {
			h.middleware = append(h.middleware, p.Handler)
		}
		if p.Publish != nil {
			publish = append(publish, p.Publish)
		}
		if p.Inbox != nil {
			h.inbox = p.Inbox
		}
		if p.Observer != nil {
			h.observers = append(h.observers, p.Observer)
		}
		if p.Attach != nil && err == nil {
			err = p.Attach(h.driver, h.log)
		}
	}
	return publish, cmp.Or(err, h.checkInbox().Err())
}

func (h *MicroserviceHost) checkInbox() (mistakes mistake.List) {
	for _, q := range h.service.Queues {
		for _, handler := range q.Handlers {
			switch {
			case !handler.Inbox:
			case h.inbox == nil:
				mistakes.Add(mistake.Mistake{
					Where: handler.Name, Cause: "it is tagged inbox, but the service has no outbox module",
					Fix: "add RegisterDependencies(outbox.Module()), and a database",
				})
			case handler.TakesSlice:
				mistakes.Add(mistake.Mistake{
					Where: handler.Name, Cause: "the inbox records one message in each transaction, and this method takes a batch",
					Fix: "take one message, with concurrency or partition for speed; or remove inbox",
				})
			}
		}
	}
	return mistakes
}

func wrapLogger(log *slog.Logger, plugins []Plugin) *slog.Logger {
	for _, p := range plugins {
		if p.Log != nil {
			log = slog.New(p.Log(log.Handler()))
		}
	}
	return log
}

// conclude tells the observers how an attempt has ended.
func (q *queue) conclude(j *job, outcome Outcome) {
	for _, o := range q.host.observers {
		o.End(&j.ctx, outcome, j.err())
	}
}

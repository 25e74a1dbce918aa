package host

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Plugin is how an add-on, such as package telemetry, takes part in a host.
// Its constructor, given to [ProvidePlugin], cannot depend on the publisher.
// Every field is optional.
type Plugin struct {
	// Name lets a setting that needs the plugin find out that it is there.
	Name string
	// Order places its middleware: below zero outside the user's, and above zero inside.
	Order   int
	Handler listener.Middleware
	Publish publisher.Middleware

	// Inbox runs around the handlers that are tagged inbox:"true", inside all middleware. Package outbox provides it.
	Inbox dispatch.Inbox
	// InboxTakesHistory lets such handlers read history, of which they skip what the inbox knows.
	InboxTakesHistory bool
	// Schedule keeps what the host's publisher is to send later. Package outbox provides it.
	Schedule delivery.Schedule
	// Cron is given the service, whose cron tags it sees to. Package outbox provides it.
	Cron func(*routes.Service)
	// Bus wraps the bus that the host uses. The host closes only the one beneath.
	Bus func(bus.Bus, *slog.Logger) bus.Bus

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

// Observer is told of each attempt at a message. It has three methods:
//
//	// Begin returns the parent of the handlers' contexts.
//	Begin(ctx context.Context, queue string, m *bus.Message, attempt int) context.Context
//	// Reply may add headers to a command's reply.
//	Reply(ctx context.Context, reply *bus.Message)
//	// End gets a context that descends from Begin's, and what the handlers returned.
//	End(ctx context.Context, outcome Outcome, err error)
type Observer = dispatch.Observer

// Outcome is what became of an attempt. It is a string.
type Outcome = dispatch.Outcome

// The outcomes.
const (
	Handled  = dispatch.Handled
	Failed   = dispatch.Failed // and is not tried again or parked, like a command
	Retried  = dispatch.Retried
	PutOff   = dispatch.PutOff // by listener.Later
	Parked   = dispatch.Parked
	Skipped  = dispatch.Skipped  // as too old, expired or not asked for
	Returned = dispatch.Returned // to its queue, by a shutdown, by an inbox that has to wait, or with a batch that took too long
)

// plugIn sets the host's bus, middleware and observers, and returns the publisher's options.
func (h *MicroserviceHost) plugIn(plugins []Plugin) (publish []publisher.Option, err error) {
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
			h.shared.Middleware = append(h.shared.Middleware, p.Handler)
		}
		if p.Publish != nil {
			publish = append(publish, publisher.Use(p.Publish))
		}
		if p.Schedule != nil {
			publish = append(publish, publisher.Attach(delivery.Attachment{Schedule: p.Schedule}))
		}
		if p.Cron != nil {
			p.Cron(h.service)
		}
		if p.Bus != nil {
			h.shared.Bus = p.Bus(h.shared.Bus, h.shared.Log)
		}
		if p.Inbox != nil {
			h.shared.Inbox = p.Inbox
		}
		if p.Observer != nil {
			h.shared.Observers = append(h.shared.Observers, p.Observer)
		}
		if p.Attach != nil && err == nil {
			err = p.Attach(h.driver, h.shared.Log)
		}
	}
	return publish, cmp.Or(err, append(h.checkInbox(plugins), h.checkCron(plugins)...).Err())
}

// checkCron reports the cron tags that nothing would see to.
func (h *MicroserviceHost) checkCron(plugins []Plugin) (mistakes mistake.List) {
	if slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Cron != nil }) {
		return nil
	}
	for _, c := range h.service.Crons {
		mistakes.Add(mistake.Mistake{
			Where: fmt.Sprintf("task %q on queue %q", c.Name, c.Queue), Cause: "it has cron, but the service has no outbox module",
			Fix: "add RegisterDependencies(outbox.Module()), and a database; in a test, outboxtest.Module()",
		})
	}
	return mistakes
}

// checkNeeds reports the plugins that the settings call for, and that are missing.
func (h *MicroserviceHost) checkNeeds(plugins []Plugin) (mistakes mistake.List) {
	for _, name := range slices.Sorted(maps.Keys(h.config.Needs)) {
		if !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Name == name }) {
			mistakes.Add(h.config.Needs[name])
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

// Package blueprint is what hostbuilder gathers, and hands to package host.
package blueprint

import (
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/intake"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Blueprint is all that a host is made from.
type Blueprint struct {
	Listeners    []listener.Definition
	Dependencies []fx.Option
	// Logger defaults to the fx app's *slog.Logger, and then to slog.Default().
	Logger *slog.Logger

	// OpenBus touches no network. Settings are those of the bus that it gives.
	OpenBus  func(*slog.Logger) (bus.Bus, error)
	Settings bus.Settings
	// SharedBus leaves the bus open when the host closes.
	SharedBus bool

	QueueKind                     bus.QueueKind
	StartTimeout, ShutdownTimeout time.Duration
	ListenFrom                    time.Time
	ExcludeExceptions             []string

	// Declared is the topology and the overrides, from code and the config file.
	Declared routes.Declared
	// Routes are added to the bus's own.
	Routes            []bus.Route
	HandlerMiddleware []listener.Middleware
	PublishMiddleware []publisher.Middleware

	// AuditLog, if its Name is set, is the stream that records every event on the exchange.
	AuditLog bus.Queue
	// Replay, if set, is what each event queue's handlers get from the audit log before they join their queue.
	Replay *intake.Replay

	// Needs holds, for the name of each plugin that the settings call for, the mistake of leaving it out.
	Needs map[string]mistake.Mistake
	// Mistakes are reported together with the host's own.
	Mistakes mistake.List
}

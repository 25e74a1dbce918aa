// Package host runs a service: it wires listeners with fx, hands them their
// messages, retries and parks what fails, and stops in good order.
//
// Get a [MicroserviceHost] from package hostbuilder. This package picks no
// broker and reads no settings.
package host

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Config is what hostbuilder gathers for a host.
type Config struct {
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
	Replay *Replay

	// Needs holds, for the name of each plugin that the settings call for, the mistake of leaving it out.
	Needs map[string]mistake.Mistake
	// Mistakes are reported together with the host's own.
	Mistakes mistake.List
}

// MicroserviceHost is one running service. Its methods are safe for concurrent use.
type MicroserviceHost struct {
	config  Config
	service *routes.Service
	app     *fx.App // nil inside the user's own app

	// These are set while fx builds the app. shared.Bus is the driver, or a plugin's wrapper round it.
	driver    bus.Bus
	shared    dispatch.Config
	publisher *publisher.Publisher
	plugins   []Plugin

	intake         *intake.Intake
	cancelHandlers context.CancelFunc // for when a drain runs out of time
	// open ends when Close is called, and asked, when the service is to shut down.
	open, asked context.Context
	shut        context.CancelFunc
	ask         context.CancelCauseFunc
	transition  sync.Mutex // held while starting or stopping
	closed      sync.Once
	closeErr    error
}

func newHost(c Config) (*MicroserviceHost, mistake.List) {
	service, found := routes.Describe(c.Listeners, routes.Options{Exchange: c.Settings.Exchange, QueueKind: c.QueueKind, Declared: c.Declared})
	registrations, _ := errors.AsType[mistake.List](exceptions.Check())
	var mistakes mistake.List
	mistakes.Add(c.Mistakes...)
	mistakes.Add(found...)
	mistakes.Add(checkConstructors(service)...)
	mistakes.Add(registrations...)

	h := &MicroserviceHost{config: c, service: service}
	h.shared = dispatch.Config{Factories: map[*routes.Listener]dispatch.Factory{}, ListenFrom: c.ListenFrom, ExcludeExceptions: c.ExcludeExceptions}
	h.intake = intake.New(&h.shared, (*intake.Replay)(c.Replay))
	h.shared.Handling, h.cancelHandlers = context.WithCancel(context.Background())
	h.open, h.shut = context.WithCancel(context.Background())
	h.asked, h.ask = context.WithCancelCause(h.open)
	return h, mistakes
}

// Publisher returns the publisher that the host's listeners get.
func (h *MicroserviceHost) Publisher() *publisher.Publisher { return h.publisher }

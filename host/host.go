// Package host runs a service: it wires listeners with fx, hands them their
// messages, retries and parks what fails, and stops in good order.
//
// Get a [MicroserviceHost] from package hostbuilder. This package picks no
// broker and reads no settings.
package host

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/blueprint"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/publisher"
)

// MicroserviceHost is one running service. Its methods are safe for concurrent use.
type MicroserviceHost struct {
	config  blueprint.Blueprint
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

func newHost(c blueprint.Blueprint) (*MicroserviceHost, mistake.List) {
	service, found := routes.Describe(c.Listeners, routes.Options{Exchange: c.Settings.Exchange, QueueKind: c.QueueKind, Declared: c.Declared, Codec: c.Settings.Codec})
	registrations, _ := errors.AsType[mistake.List](exceptions.Check())
	var mistakes mistake.List
	mistakes.Add(c.Mistakes...)
	mistakes.Add(found...)
	mistakes.Add(checkConstructors(service)...)
	mistakes.Add(registrations...)

	h := &MicroserviceHost{config: c, service: service}
	h.shared = dispatch.Config{Factories: map[*routes.Listener]dispatch.Factory{}, ListenFrom: c.ListenFrom, ExcludeExceptions: c.ExcludeExceptions}
	h.intake = intake.New(&h.shared, c.Replay)
	h.shared.Handling, h.cancelHandlers = context.WithCancel(context.Background())
	h.open, h.shut = context.WithCancel(context.Background())
	h.asked, h.ask = context.WithCancelCause(h.open)
	return h, mistakes
}

// Publisher returns the publisher that the host's listeners get.
func (h *MicroserviceHost) Publisher() *publisher.Publisher { return h.publisher }

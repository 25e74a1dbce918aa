package hostbuilder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/settings"
	"github.com/nijn/nijn/listener"
)

// Start creates the host and returns once it listens. It waits for the broker
// until the start timeout, and leaves nothing running if it fails.
func (b *Builder) Start() (*host.MicroserviceHost, error) {
	h, err := b.CreateHost()
	if err != nil {
		return nil, err
	}
	if err := h.StartListening(context.Background()); err != nil {
		return nil, err
	}
	return h, nil
}

// CreateHost checks the settings, tags and wiring. It touches no broker.
func (b *Builder) CreateHost() (*host.MicroserviceHost, error) {
	return host.New(b.hostConfig())
}

// Module returns the host as a part of the caller's own fx.App, which starts
// and stops it. Mistakes come back as that app's error.
func (b *Builder) Module() fx.Option {
	return host.Module(b.hostConfig())
}

// Connect returns only the bus, connected, for a program that has no listeners
// and calls publisher.New. It waits for the broker until ctx ends or the start
// timeout passes. The caller closes the bus.
func (b *Builder) Connect(ctx context.Context) (bus.Bus, error) {
	s, open, mistakes := b.pickBus()
	if err := mistakes.Err(); err != nil {
		return nil, err
	}
	opened, err := open(cmp.Or(b.logger, slog.Default()))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.StartTimeout)
	defer cancel()
	if err := opened.Connect(ctx); err != nil {
		if !b.hasBus {
			err = errors.Join(err, opened.Close())
		}
		return nil, err
	}
	return opened, nil
}

func (b *Builder) hostConfig() host.Config {
	s, open, mistakes := b.pickBus()
	listeners := slices.Clone(b.listeners)
	if b.conventions {
		listeners = slices.Concat(listener.Registered(), listeners)
		if len(listeners) == 0 {
			mistakes.Add(mistake.Mistake{
				Where: "UseConventions",
				Cause: "no listener is registered; most likely the listeners' package is not imported",
				Fix: `add import _ "your/module/listeners" to main, and func init() { listener.Register[YourListener]() } ` +
					"to that package; for a host with no listeners, use hostbuilder.New()",
			})
		}
	}
	return host.Config{
		Listeners:         listeners,
		Dependencies:      slices.Clone(b.dependencies),
		Logger:            b.logger,
		Settings:          s.Bus,
		OpenBus:           open,
		SharedBus:         b.hasBus,
		QueueKind:         s.QueueKind,
		StartTimeout:      s.StartTimeout,
		ShutdownTimeout:   s.ShutdownTimeout,
		ListenFrom:        b.listenFrom,
		ExcludeExceptions: slices.Clone(b.excluded),
		Mistakes:          mistakes,
	}
}

// opener makes the bus, once the logger is known. It touches no network.
type opener = func(*slog.Logger) (bus.Bus, error)

func (b *Builder) pickBus() (settings.Settings, opener, mistake.List) {
	if b.hasBus {
		return b.givenBus()
	}
	environment, unread := settings.Environment()
	s, replaced, mistakes := settings.Resolve(append([]settings.Layer{environment}, b.code...)...)
	config := b.tls // later calls on the builder must not reach this host
	return s, func(logger *slog.Logger) (bus.Bus, error) {
		for _, notice := range slices.Concat(unread, replaced) {
			notice.Log(logger)
		}
		opened, err := rabbitmq.New(rabbitmq.Config{Settings: s.Bus, URLs: s.URLs(), TLS: config, Logger: logger})
		if err != nil {
			return nil, err
		}
		return opened, nil
	}, mistakes
}

func (b *Builder) givenBus() (settings.Settings, opener, mistake.List) {
	given := b.bus
	if v := reflect.ValueOf(given); given == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		s, _, mistakes := settings.Resolve(b.code...)
		mistakes.Add(mistake.Mistake{
			Where: "WithBus",
			Cause: "the bus is nil",
			Fix:   "give a bus, such as testbus.New(), or drop the call to use RabbitMQ",
		})
		return s, func(*slog.Logger) (bus.Bus, error) { return nil, mistakes }, mistakes
	}
	s, mistakes := settings.ForBus(given.Settings(), b.code...)
	return s, func(*slog.Logger) (bus.Bus, error) { return given, nil }, mistakes
}

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/nijn/nijn/internal/blueprint"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/publisher"
)

// New is for package hostbuilder. It checks the listeners and builds them and their dependencies, in an fx
// app of the host's own. It touches no broker. All mistakes come in one error.
func New(c blueprint.Blueprint) (*MicroserviceHost, error) {
	h, mistakes := newHost(c)
	base := fx.Options(
		fx.NopLogger,
		h.provide(func(fx.Lifecycle) {}),
		fx.Decorate(func(fx.Shutdowner) fx.Shutdowner { return shutdowner{h} }),
		fx.Options(c.Dependencies...),
	)
	withLogger := fx.Options(base, fx.Supply(cmp.Or(c.Logger, slog.Default())))

	if len(mistakes) == 0 {
		if h.app = fx.New(withLogger, h.build()); h.app.Err() == nil {
			return h, nil
		}
	}
	// Dry runs, which call no constructor, find out what is wrong. It may only
	// be that the dependencies bring a logger, which fx does not take twice.
	options := withLogger
	if err := fx.ValidateApp(withLogger); err != nil && strings.Contains(err.Error(), "cannot provide *slog.Logger") {
		options = base
		if len(mistakes) == 0 {
			if h.app = fx.New(base, h.build()); h.app.Err() == nil {
				return h, nil
			}
		}
	}
	mistakes.Add(missingDependencies(h.service, options)...)
	err := mistakes.Err()
	if err == nil {
		if err = dig.RootCause(h.app.Err()); !errors.As(err, new(mistake.List)) {
			err = fmt.Errorf("nijn: build the service: %w", err)
		}
	}
	if h.shared.Bus != nil {
		_ = h.closeBus() // it has not been used
	}
	return nil, err
}

// Module is for package hostbuilder. It is the host as a part of the user's own fx app, which then provides
// *MicroserviceHost and *publisher.Publisher.
func Module(c blueprint.Blueprint) fx.Option {
	h, mistakes := newHost(c)
	if err := mistakes.Err(); err != nil {
		return fx.Error(err)
	}
	// The publisher's hook is added before that of anything that uses the
	// publisher, so the bus is open from before they start until after they stop.
	busHook := func(lc fx.Lifecycle) {
		lc.Append(fx.StartStopHook(func(ctx context.Context) error {
			ctx, cancel := beforeFxGivesUp(ctx)
			defer cancel()
			return h.undoIfFailed(h.RegisterListeners(ctx))
		}, h.closeBus))
	}
	// This Invoke is in no fx.Module, where it would run before the user's.
	consumerHook := fx.Invoke(func(lc fx.Lifecycle) {
		lc.Append(fx.StartStopHook(func(ctx context.Context) error {
			ctx, cancel := beforeFxGivesUp(ctx)
			defer cancel()
			return h.start(ctx, h.listen)
		}, func(ctx context.Context) error {
			ctx, cancel := beforeFxGivesUp(ctx)
			defer cancel()
			return h.close(ctx)
		}))
	})
	return fx.Options(h.provide(busHook), fx.Options(c.Dependencies...), h.build(), consumerHook)
}

type hostParams struct {
	fx.In
	Lifecycle fx.Lifecycle
	Logger    *slog.Logger `optional:"true"`
	Plugins   []Plugin     `group:"nijn.plugins"`
}

func (h *MicroserviceHost) provide(hook func(fx.Lifecycle)) fx.Option {
	return fx.Provide(func(in hostParams) (_ *MicroserviceHost, _ *publisher.Publisher, err error) {
		c := &h.config
		if err := h.checkNeeds(in.Plugins).Err(); err != nil {
			return nil, nil, err
		}
		h.shared.Log = wrapLogger(cmp.Or(c.Logger, in.Logger, slog.Default()), in.Plugins)
		h.plugins = in.Plugins
		if h.driver, err = c.OpenBus(h.shared.Log); err != nil {
			return nil, nil, err
		}
		h.shared.Bus = h.driver
		pluggedIn, err := h.plugIn(in.Plugins)
		if err != nil {
			return nil, nil, err
		}
		h.publisher = publisher.New(h.intake.SelfAware(h.shared.Bus, h.driver)).With(publisher.Logger(h.shared.Log),
			publisher.ExcludeExceptions(c.ExcludeExceptions...), publisher.Routes(c.Routes...)).With(pluggedIn...)
		hook(in.Lifecycle)
		return h, h.publisher, nil
	})
}

// build makes fx construct the host and then each listener.
func (h *MicroserviceHost) build() fx.Option {
	options := []fx.Option{fx.Invoke(func(*MicroserviceHost) {})}
	for _, l := range h.service.Listeners {
		options = append(options, h.wire(l))
	}
	return fx.Options(options...)
}

// shutdowner lets a dependency end [MicroserviceHost.Wait].
type shutdowner struct{ h *MicroserviceHost }

func (s shutdowner) Shutdown(options ...fx.ShutdownOption) error {
	var cause error
	for _, o := range options {
		// fx gives the code out only through App.Wait, which takes over the process's signals.
		if v := reflect.ValueOf(o); reflect.TypeOf(o) == reflect.TypeOf(fx.ExitCode(0)) && v.CanInt() && v.Int() != 0 {
			cause = exitCode(v.Int())
		}
	}
	s.h.ask(cause)
	return nil
}

type exitCode int

func (c exitCode) Error() string {
	return fmt.Sprintf("nijn: a dependency shut the service down with exit code %d", int(c))
}

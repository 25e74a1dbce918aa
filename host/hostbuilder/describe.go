package hostbuilder

import (
	"context"
	"errors"
	"path"
	"runtime/debug"
	"slices"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/envelope"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/description"
	"github.com/nijn/nijn/internal/model/routes"
)

// Description is what a service handles, sends and declares. Its JSON method
// gives the document that the nijn tool reads; see docs/contracts.md.
type Description = description.Service

// Describe returns the service's description, named after its main package.
// It touches no broker and calls no constructor. It reports the mistakes that
// a start would, except for missing dependencies.
func (b *Builder) Describe() (*Description, error) {
	g := b.gather()
	c := b.configFrom(g)
	c.Dependencies = nil
	if found, ok := errors.AsType[mistake.List](fx.ValidateApp(fx.NopLogger, host.Module(c))); ok {
		return nil, found
	}
	service, _ := routes.Describe(c.Listeners, routes.Options{Exchange: c.Settings.Exchange, QueueKind: c.QueueKind, Declared: c.Declared, Codec: c.Settings.Codec})
	o := description.Options{
		Name: "service", Profile: g.settings.Compat, Settings: c.Settings, AuditLog: c.AuditLog, Replays: c.Replay != nil,
		Errors: envelope.Codec{Exclude: c.ExcludeExceptions}.Registered(),
	}
	o.Settings.Routes = slices.Concat(c.Settings.Routes, c.Routes)
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" {
		o.Name = path.Base(info.Path)
	}
	d := description.Of(service, o)
	if g.settings.Compat == settings.MinorNijn {
		r := &recorder{settings: c.Settings.WithDefaults()}
		if _, err := minornijn.Wrap(r).Consume(context.Background(), bus.Subscription{Topology: d.Topology}); !errors.Is(err, errRecorded) {
			return nil, err
		}
		d.Topology = r.topology
	}
	return d, nil
}

var errRecorded = errors.New("recorded")

// recorder stands in for the driver, to learn what a profile would ask of it.
type recorder struct {
	bus.Bus
	settings bus.Settings
	topology bus.Topology
}

func (r *recorder) Settings() bus.Settings { return r.settings }

func (r *recorder) Consume(_ context.Context, s bus.Subscription) (bus.Consumer, error) {
	r.topology = s.Topology
	return nil, errRecorded
}

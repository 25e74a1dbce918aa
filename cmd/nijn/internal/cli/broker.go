package cli

import (
	"context"
	"log/slog"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/config/configfile"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// Config is what a service would read from this environment.
type Config struct {
	settings.Settings
	// Ignored is what was set but has no effect.
	Ignored []settings.Notice
}

// Settings reads the config file and the NIJN_* variables. The error lists every mistake.
func (e *Env) Settings() (Config, error) {
	environment, unknown := settings.Environment()
	var file configfile.File
	if path, where := settings.ConfigPath(environment); path != "" {
		loaded, mistakes := configfile.Load(path, where)
		if file = loaded; len(mistakes) > 0 {
			return Config{Ignored: unknown}, mistakes.Err()
		}
	}
	s, replaced, mistakes := settings.Resolve(file.Settings, environment)
	if s.Compat == settings.MinorNijn {
		s.Bus = minornijn.Settings(s.Bus)
	}
	return Config{s, slices.Concat(unknown, replaced)}, mistakes.Err()
}

// Broker is a bus that [Run] closes when the command ends.
type Broker struct {
	// Bus speaks as a service does, with the compatibility profile if that is on.
	Bus bus.Bus
	// Rabbit is the driver underneath.
	Rabbit *rabbitmq.Bus
	Admin  *admin.Admin
	Config Config
}

// Open returns a bus that has not connected yet, and warns of ignored settings.
func (e *Env) Open() (*Broker, error) {
	config, err := e.Settings()
	for _, n := range config.Ignored {
		e.Notef("nijn: %s is ignored: %s", n.Setting, n.Reason)
	}
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(e.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))
	where := rabbitmq.Config{Settings: config.Bus, URLs: config.URLs(), RenewURLs: config.RenewURLs, Logger: log}
	rabbit, err := rabbitmq.New(where)
	if err != nil {
		return nil, err
	}
	administration, err := admin.New(transport.Config(where))
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, rabbit, administration)
	b := &Broker{Bus: rabbit, Rabbit: rabbit, Admin: administration, Config: config}
	if config.Compat == settings.MinorNijn {
		b.Bus = minornijn.Wrap(rabbit)
	}
	return b, nil
}

// Connect is [Env.Open], and waits for the broker for --connect-timeout at most.
// Like every bus that connects, it declares the exchange.
func (e *Env) Connect(ctx context.Context) (*Broker, error) {
	b, err := e.Open()
	if err != nil {
		return nil, err
	}
	ctx, cancel := e.Patience(ctx)
	defer cancel()
	return b, b.Bus.Connect(ctx)
}

// Patience bounds one wait for the broker by --connect-timeout.
func (e *Env) Patience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.connectTimeout)
}

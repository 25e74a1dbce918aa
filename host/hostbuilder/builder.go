// Package hostbuilder gathers a service's listeners, dependencies and
// settings, and makes its host.
//
// Start with [UseConventions] or [New], and end with [Builder.Start]. A setting
// comes from its default, then the config file, then its NIJN_* variable, then
// code: the later wins.
// The methods in between never fail; the last call reports all mistakes together.
//
// The bus is RabbitMQ unless [Builder.WithBus] gives another. With no broker
// the start fails: it never falls back to memory.
package hostbuilder

import (
	"crypto/tls"
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// Builder describes a host. Each method changes the builder and returns it, so
// it is not safe for concurrent use. Printing one shows no password.
type Builder struct {
	conventions  bool
	listeners    []listener.Definition
	dependencies []fx.Option
	logger       *slog.Logger
	bus          bus.Bus
	hasBus       bool             // tells WithBus(nil) from no call
	code         []settings.Layer // one for each call, so the later wins
	tls          *tls.Config
	excluded     []string
	listenFrom   time.Time
	replay       *host.Replay

	declared          routes.Declared
	routes            []bus.Route
	handlerMiddleware []listener.Middleware
	publishMiddleware []publisher.Middleware
}

// UseConventions returns a builder with every listener that
// [listener.Register] or [listener.RegisterFunc] has enrolled.
func UseConventions() *Builder { return &Builder{conventions: true} }

// New returns a builder with no listeners.
func New() *Builder { return &Builder{} }

// AddListeners adds listeners described by [listener.Of] or [listener.OfFunc].
func (b *Builder) AddListeners(listeners ...listener.Definition) *Builder {
	b.listeners = append(b.listeners, listeners...)
	return b
}

// RegisterDependencies adds the fx options that provide what listeners need.
func (b *Builder) RegisterDependencies(options ...fx.Option) *Builder {
	b.dependencies = append(b.dependencies, options...)
	return b
}

// UseHandlerMiddleware adds functions that run around each call of a handler.
// The first is the outermost.
func (b *Builder) UseHandlerMiddleware(middleware ...listener.Middleware) *Builder {
	b.handlerMiddleware = append(b.handlerMiddleware, middleware...)
	return b
}

// UsePublishMiddleware adds functions that run around each Publish and Send of
// the host's publisher. The first is the outermost.
func (b *Builder) UsePublishMiddleware(middleware ...publisher.Middleware) *Builder {
	b.publishMiddleware = append(b.publishMiddleware, middleware...)
	return b
}

// WithLogger sets the logger. The default is the fx app's, else [slog.Default].
func (b *Builder) WithLogger(logger *slog.Logger) *Builder {
	b.logger = logger
	return b
}

// WithBus runs the host on a bus that the caller made and will close, so hosts
// can share one. No NIJN_* variable is read, and an address or credentials set
// in code are unused. The bus carries its own [bus.Settings]: setting another
// value for one of them on the builder is a mistake, and one in the file given
// to [Builder.WithConfigFile] is unused.
func (b *Builder) WithBus(shared bus.Bus) *Builder {
	b.bus, b.hasBus = shared, true
	return b
}

// ExcludeExceptions makes the errors whose registered name starts with one of
// the prefixes cross as their text alone, both ways.
func (b *Builder) ExcludeExceptions(namePrefixes ...string) *Builder {
	b.excluded = append(b.excluded, namePrefixes...)
	return b
}

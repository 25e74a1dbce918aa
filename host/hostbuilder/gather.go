package hostbuilder

import (
	"log/slog"
	"reflect"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/config/configfile"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
)

// gathered is the sum of the config file, the environment and the code.
// Later calls on the builder do not reach it.
type gathered struct {
	settings settings.Settings
	declared routes.Declared
	routes   []bus.Route
	// open makes the bus, once the logger is known. It touches no network.
	open     func(*slog.Logger) (bus.Bus, error)
	mistakes mistake.List
}

func (b *Builder) gather() *gathered {
	g := &gathered{}
	layers := b.code
	var unread []settings.Notice
	if !b.hasBus {
		var environment settings.Layer
		environment, unread = settings.Environment()
		layers = append([]settings.Layer{environment}, layers...)
	}
	var file configfile.File
	if path, where := settings.ConfigPath(layers...); path != "" {
		file, g.mistakes = configfile.Load(path, where)
	}

	if b.hasBus {
		g.useGiven(b.bus, file.Settings, layers)
	} else {
		var replaced []settings.Notice
		var found mistake.List
		g.settings, replaced, found = settings.Resolve(append([]settings.Layer{file.Settings}, layers...)...)
		g.mistakes.Add(found...)
		g.useRabbitMQ(rabbitmq.Config{TLS: b.tls}, slices.Concat(unread, replaced))
	}

	g.useProfile(b.hasBus)

	g.declared = routes.Declared{
		Exchanges: slices.Concat(file.Declared.Exchanges, b.declared.Exchanges),
		Queues:    slices.Concat(file.Declared.Queues, b.declared.Queues),
		Handlers:  file.Declared.Handlers,
	}
	for _, r := range file.Declared.Routes {
		g.addRoute(r.Where, r.Route)
	}
	for _, r := range b.routes {
		g.addRoute("Route", r)
	}
	return g
}

func (g *gathered) useRabbitMQ(config rabbitmq.Config, notices []settings.Notice) {
	g.open = func(logger *slog.Logger) (bus.Bus, error) {
		for _, notice := range notices {
			notice.Log(logger)
		}
		config.Settings, config.URLs, config.Logger = g.settings.Bus, g.settings.URLs(), logger
		config.RenewURLs = g.settings.RenewURLs
		opened, err := rabbitmq.New(config)
		if err != nil {
			return nil, err
		}
		return opened, nil
	}
}

func (g *gathered) useGiven(given bus.Bus, file settings.Layer, code []settings.Layer) {
	var found mistake.List
	if v := reflect.ValueOf(given); given == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		g.settings, _, found = settings.Resolve(code...)
		found.Add(mistake.Mistake{
			Where: "WithBus",
			Cause: "the bus is nil",
			Fix:   "give a bus, such as testbus.New(), or drop the call to use RabbitMQ",
		})
		g.open = func(*slog.Logger) (bus.Bus, error) { return nil, found }
	} else {
		g.settings, found = settings.ForBus(given.Settings(), file, code...)
		g.open = func(*slog.Logger) (bus.Bus, error) { return given, nil }
	}
	g.mistakes.Add(found...)
}

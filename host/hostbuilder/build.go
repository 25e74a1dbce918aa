package hostbuilder

import (
	"context"
	"slices"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/blueprint"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/intake"
	"github.com/nijn/nijn/internal/mistake"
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

func (b *Builder) hostConfig() blueprint.Blueprint { return b.configFrom(b.gather()) }

func (b *Builder) configFrom(g *gathered) blueprint.Blueprint {
	s, mistakes := g.settings, g.mistakes
	mistakes.Add(checkReplay(b.replay)...)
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
	needs := map[string]mistake.Mistake{}
	if s.RedisURL.Reveal() != "" {
		needs[settings.RedisPlugin] = mistake.Mistake{
			Where: "the Redis URL (NIJN_REDIS_URL)", Cause: "it is set, but the service has no Redis module",
			Fix: "add RegisterDependencies(redisreply.Module()), or unset it",
		}
	}
	return blueprint.Blueprint{
		Listeners:         listeners,
		Dependencies:      append(slices.Clone(b.dependencies), fx.Supply(s.RedisURL)),
		Logger:            b.logger,
		Settings:          s.Bus,
		OpenBus:           g.open,
		SharedBus:         b.hasBus,
		QueueKind:         s.QueueKind,
		StartTimeout:      s.StartTimeout,
		ShutdownTimeout:   s.ShutdownTimeout,
		ListenFrom:        b.listenFrom,
		ExcludeExceptions: slices.Clone(b.excluded),
		Declared:          g.declared,
		Routes:            g.routes,
		Needs:             needs,
		HandlerMiddleware: slices.Clone(b.handlerMiddleware),
		PublishMiddleware: slices.Clone(b.publishMiddleware),
		AuditLog:          s.AuditLog(),
		Replay:            (*intake.Replay)(b.replay),
		Mistakes:          mistakes,
	}
}

package hostbuilder

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
)

const noRedis = "replies over Redis need a host, and Connect makes none"

// Connect returns only the bus, connected, for a program that has no listeners
// and calls publisher.New. The bus carries the routes, and the declared
// exchanges and queues exist, as does the audit log if it is on.
// It waits for the broker until ctx ends or the
// start timeout passes. The caller closes the bus.
func (b *Builder) Connect(ctx context.Context) (bus.Bus, error) {
	g := b.gather()
	s, logger := g.settings, cmp.Or(b.logger, slog.Default())
	service, found := routes.Describe(nil, routes.Options{Exchange: s.Bus.Exchange, QueueKind: s.QueueKind, Declared: forSender(g.declared)})
	if err := slices.Concat(g.mistakes, found, b.hostOnly()).Err(); err != nil {
		return nil, err
	}
	if s.RedisURL.Reveal() != "" {
		// It is no mistake, as a service may share the file or the environment.
		settings.Notice{Setting: "NIJN_REDIS_URL", Reason: noRedis}.Log(logger)
	}
	if audit := s.AuditLog(); audit.Name != "" {
		service.Unconsumed.Queues = append(service.Unconsumed.Queues, audit)
		if !slices.Contains(service.Unconsumed.Exchanges, s.Bus.Exchange) {
			service.Unconsumed.Exchanges = append(service.Unconsumed.Exchanges, s.Bus.Exchange)
		}
	}
	opened, err := g.open(logger)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.StartTimeout)
	defer cancel()
	if err = opened.Connect(ctx); err == nil {
		err = opened.Declare(ctx, service.Unconsumed)
	}
	if err != nil {
		if !b.hasBus {
			err = errors.Join(err, opened.Close())
		}
		return nil, err
	}
	if len(g.routes) == 0 {
		return opened, nil
	}
	routed := routedBus{opened, opened.Settings()}
	routed.settings.Routes = slices.Concat(routed.settings.Routes, g.routes)
	return routed, nil
}

// routedBus adds routes to a bus without changing it for others who share it.
type routedBus struct {
	bus.Bus
	settings bus.Settings
}

func (r routedBus) Settings() bus.Settings { return r.settings }

// hostOnly reports the calls that a sender would count on, and that a bare bus cannot honour.
func (b *Builder) hostOnly() mistake.List {
	var found mistake.List
	for _, layer := range b.code {
		if _, ok := layer[settings.RedisURL]; ok {
			found.Add(mistake.Mistake{
				Where: "WithRedisURL", Cause: noRedis,
				Fix: "end with Start, add redisreply.Module() and use the host's Publisher; or drop this call, and wrap the bus with redisreply.New",
			})
		}
	}
	if b.replay != nil {
		found.Add(mistake.Mistake{Where: "Replay", Cause: "Connect runs no listener", Fix: "end with Start, or drop this call"})
	}
	if len(b.publishMiddleware) > 0 {
		found.Add(mistake.Mistake{
			Where: "UsePublishMiddleware", Cause: "Connect makes no publisher",
			Fix: "give the middleware to publisher.New, with publisher.Use",
		})
	}
	return found
}

// forSender leaves out what only tunes a consumer. A queue that is named only
// to be tuned is its service's to declare: that service's tags give its kind.
func forSender(d routes.Declared) routes.Declared {
	perInstance, hasKind := map[string]bool{}, map[string]bool{}
	for _, q := range d.Queues {
		if text, ok := q.Settings["instance"]; ok {
			perInstance[q.Name] = strings.EqualFold(text, "true")
		}
		hasKind[q.Name] = hasKind[q.Name] || q.Settings["kind"] != ""
	}
	kept := routes.Declared{Exchanges: d.Exchanges}
	for _, q := range d.Queues {
		given := len(q.Settings)
		q.Settings = maps.Clone(q.Settings)
		for _, key := range []string{"concurrency", "prefetch", "retry", "ack", "batch", "wait", "partition", "rate", "breaker", "timeout"} {
			delete(q.Settings, key)
		}
		if !hasKind[q.Name] {
			delete(q.Settings, "retention")
		}
		onlyTuned := given > 0 && len(q.Settings) == 0 && len(q.Bindings) == 0
		if !onlyTuned && !perInstance[q.Name] {
			kept.Queues = append(kept.Queues, q)
		}
	}
	return kept
}

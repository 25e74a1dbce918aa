package publisher

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/contract"
)

// Routes sends types of message somewhere other than their tags say, for a
// sender that does not own them. Later routes beat earlier ones, field by
// field, and the other options beat both.
func Routes(routes ...bus.Route) Option {
	return func(p *Publisher) {
		if len(routes) == 0 {
			return
		}
		r := &router{routes: routes}
		if p.router != nil {
			r.routes = slices.Concat(p.router.routes, routes)
		}
		p.router = r
	}
}

type router struct {
	routes []bus.Route
	routed sync.Map // *contract.Type to its routed copy
}

// apply returns t as the routes amend it. A nil router has none.
func (r *router) apply(t *contract.Type) *contract.Type {
	if r == nil {
		return t
	}
	if routed, ok := r.routed.Load(t); ok {
		return routed.(*contract.Type)
	}
	routed := *t
	names := append([]string{contract.BareName(t.Go), contract.ShortName(t.Go)}, t.Names...)
	for _, route := range r.routes {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, route.Message) }) {
			continue
		}
		routed.Names = []string{cmp.Or(route.Name, routed.Names[0])}
		routed.Queue, routed.Timeout = cmp.Or(route.Queue, routed.Queue), cmp.Or(route.Timeout, routed.Timeout)
		if route.Queue != "" {
			routed.Exchange = ""
		}
		if route.Exchange != "" {
			routed.Exchange, routed.Queue = route.Exchange, t.Queue
		}
		if route.Topic != "" {
			routed.Topic, routed.Keyed = route.Topic, false
		}
	}
	r.routed.Store(t, &routed)
	return &routed
}

package publisher

import (
	"slices"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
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
	routed sync.Map // *codec.Message to its routed copy
}

// apply returns t as the routes amend it. A nil router has none.
func (r *router) apply(t *codec.Message) *codec.Message {
	if r == nil {
		return t
	}
	if routed, ok := r.routed.Load(t); ok {
		return routed.(*codec.Message)
	}
	routed := *t
	routed.Type = t.Routed(r.routes)
	r.routed.Store(t, &routed)
	return &routed
}

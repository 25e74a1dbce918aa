package dispatch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/payload"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
)

// index sorts a queue's handlers by what they take.
type index struct {
	byName        map[string][]*handler // for each name, its handlers and the raw ones
	handlers, raw []*handler
	exchanges     map[string]bool // those that the handlers subscribe on
}

func newIndex(handlers []*handler) index {
	x := index{handlers: handlers, byName: map[string][]*handler{}, exchanges: map[string]bool{}}
	for _, h := range handlers {
		for _, b := range h.Bindings {
			x.exchanges[b.Exchange] = true
		}
		if h.Raw {
			x.raw = append(x.raw, h)
			for name := range x.byName {
				x.byName[name] = append(x.byName[name], h)
			}
		}
		for _, name := range h.Names {
			if x.byName[name] == nil {
				x.byName[name] = slices.Clone(x.raw)
			}
			x.byName[name] = append(x.byName[name], h)
		}
	}
	return x
}

// filter is what a handler's subscription has to match.
type filter struct {
	anyKey, anyExchange bool
	key, exchange       string
}

func (p *Pipeline) filter(m *bus.Message, candidates []*handler) filter {
	if p.route.Carries != contract.Event {
		return filter{anyKey: true}
	}
	f := filter{key: m.Key(), exchange: m.Origin()}
	// It may have come by a binding that no marker made.
	f.anyExchange = !p.exchanges[f.exchange]
	// One that was sent straight to the queue, or has come by way of a side queue, is meant for it, whatever its key.
	if f.exchange != "" {
		return f
	}
	if _, own := p.route.Topology.Queue(m.RoutingKey); own {
		f.anyKey = f.key == p.route.Name || !slices.ContainsFunc(candidates, f.handler)
	}
	return f
}

func (f filter) handler(h *handler) bool {
	for i, p := range h.patterns {
		if (f.anyExchange || f.exchange == h.Bindings[i].Exchange) && p.Match(f.key) {
			return true
		}
	}
	return f.anyKey
}

func (p *Pipeline) whyUnhandled(j *Job) error {
	m := &j.Delivery.Message
	if len(j.Past.Handled) > 0 {
		return fmt.Errorf("the handler that failed on %q earlier is not in this version of the service", m.Name)
	}
	if m.Name != "" && len(j.candidates) == 0 {
		sent := payload.WithoutAssembly(m.Name)
		if ours := (payload.Label{Names: []string{sent}}).Pick(func(name string) bool { return p.byName[name] != nil }); ours != "" {
			return fmt.Errorf("no handler on queue %q takes a message named %q; if it is the same type, add %q to the name tag of %q",
				p.route.Name, m.Name, sent, ours)
		}
		if nearest, likely := mistake.Nearest(sent, slices.Sorted(maps.Keys(p.byName))); likely {
			return fmt.Errorf("no handler on queue %q takes a message named %q; it has one for %q", p.route.Name, m.Name, nearest)
		}
	}
	if p.route.Carries == contract.Event {
		return fmt.Errorf("no handler on queue %q takes a message named %q with key %q; add one, or remove the binding "+
			"that brought it, with: nijn unbind %[1]q PATTERN (nijn plan --previous lists them)", p.route.Base, m.Name, m.Key())
	}
	return fmt.Errorf("no handler on queue %q takes a %s named %q", p.route.Name, p.route.Carries, m.Name)
}

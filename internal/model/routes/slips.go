package routes

import (
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
)

// slips finds misspelt names in the declarations. A name that this service does
// not use may be another's, so it is a mistake only if it is a slip of one that
// the service does use, and that one is not declared beside it.
type slips struct {
	*declarations
	service *Service
	routes  []DeclaredRoute

	// The names in each section, and where the routes lead.
	declaredQueues, declaredExchanges, routedQueues, routedExchanges []string
	// What the listeners read, and where their Sends markers lead.
	readQueues, sentQueues, sentExchanges []string
}

func checkSlips(s *Service, ds *declarations, declared Declared) {
	if len(s.Listeners) == 0 {
		return // a sender cannot see the tags of the service whose file it shares
	}
	c := slips{declarations: ds, service: s, routes: declared.Routes}
	var routes []bus.Route
	for _, r := range declared.Routes {
		routes = append(routes, r.Route)
		c.routedQueues, c.routedExchanges = append(c.routedQueues, r.Queue), append(c.routedExchanges, r.Exchange)
	}
	for _, q := range ds.queues {
		c.declaredQueues = append(c.declaredQueues, q.name)
	}
	for _, e := range ds.exchanges {
		c.declaredExchanges = append(c.declaredExchanges, e.Name)
	}
	for _, q := range s.Queues {
		c.readQueues = append(c.readQueues, q.Base)
	}
	for _, t := range s.Sends {
		// Where a route leads is left out: that name may be the misspelt one.
		routed := t.Routed(routes)
		if routed.Queue == t.Queue {
			c.sentQueues = append(c.sentQueues, t.Queue)
		}
		if routed.Exchange == t.Exchange {
			c.sentExchanges = append(c.sentExchanges, t.Exchange)
		}
	}
	c.checkQueues()
	c.checkExchanges(declared.Exchanges)
	c.checkMessages()
	c.checkDestinations()
}

func (c *slips) checkQueues() {
	used := slices.Concat(c.readQueues, c.sentQueues)
	for _, q := range c.queues {
		reported := slices.ContainsFunc(*c.found, func(m mistake.Mistake) bool { return m.Where == q.where })
		if !reported && !slices.Contains(used, q.name) && !slices.Contains(c.routedQueues, q.name) {
			c.refuse(q.where, "the service uses no queue", q.name, without(used, c.declaredQueues), "declare the nearest too")
		}
	}
}

func (c *slips) checkExchanges(declared []DeclaredExchange) {
	meant := append([]string{c.own.Name}, c.sentExchanges...)
	used := slices.Concat(meant, c.routedExchanges)
	queues := slices.Clone(c.service.Unconsumed.Queues)
	for _, q := range c.service.Queues {
		queues = append(queues, q.Topology.Queues...)
	}
	for _, q := range queues {
		for _, b := range q.Bindings {
			used = append(used, b.Exchange)
		}
	}
	for _, e := range declared {
		if !slices.Contains(used, e.Name) {
			c.refuse(e.Where, "the service uses no exchange", e.Name, without(meant, c.declaredExchanges), "declare the nearest too")
		}
	}
}

func (c *slips) checkMessages() {
	types := slices.Clone(c.service.Sends)
	for _, q := range c.service.Queues {
		for _, h := range q.Handlers {
			if !h.Raw && h.Message != nil {
				types = append(types, &contract.Type{Go: h.Message, Names: h.Names})
			}
		}
	}
	var unrouted []string
	for _, t := range types {
		if !slices.ContainsFunc(c.routes, func(r DeclaredRoute) bool { return t.GoesBy(r.Message) }) {
			unrouted = append(unrouted, t.RouteNames()...)
		}
	}
	for _, r := range c.routes {
		if !slices.ContainsFunc(types, func(t *contract.Type) bool { return t.GoesBy(r.Message) }) {
			c.refuse(r.Where, "no marker has a message", r.Message, unrouted, "add an empty route for the nearest")
		}
	}
}

func (c *slips) checkDestinations() {
	queues, exchanges := slices.Concat(c.readQueues, c.declaredQueues), append([]string{c.own.Name}, c.declaredExchanges...)
	for _, r := range c.routes {
		if r.Queue != "" && !slices.Contains(queues, r.Queue) && !slices.Contains(c.sentQueues, r.Queue) {
			c.refuse(r.Where, "the service declares no queue", r.Queue, queues, "declare that queue")
		}
		if r.Exchange != "" && !slices.Contains(exchanges, r.Exchange) && !slices.Contains(c.sentExchanges, r.Exchange) {
			c.refuse(r.Where, "the service declares no exchange", r.Exchange, exchanges, "declare that exchange")
		}
	}
}

// refuse adds a mistake if name is a slip of one of the known names.
func (c *slips) refuse(where, cause, name string, known []string, ifMeant string) {
	near := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return k == "" || !mistake.IsSlip(name, k) })
	if len(near) > 0 {
		c.add(where, fmt.Sprintf("%s named %q", cause, name)+nearestOf(name, near), "", "correct the name; if it is right, "+ifMeant)
	}
}

func without(names, left []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(left, name) })
}

package description

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/codec/schema"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/model/tags"
)

// Options are what a description holds besides the listeners.
type Options struct {
	Name, Profile string
	Settings      bus.Settings // with every route
	AuditLog      bus.Queue
	Replays       bool
	Errors        map[string]reflect.Type // nil for a sentinel
}

// Of describes a service that has no mistakes.
func Of(service *routes.Service, o Options) *Service {
	own, bodies := o.Settings.WithDefaults().Exchange, codec.New(o.Settings)
	s := &Service{
		Version: Version, Name: o.Name, Exchange: own, Prefix: o.Settings.Prefix, Profile: o.Profile,
		AuditLog: o.AuditLog.Name, Replays: o.Replays, Topology: bus.Topology{Exchanges: []bus.Exchange{own}},
	}
	s.declare(service.Unconsumed, strings.NewReplacer())
	if o.AuditLog.Name != "" {
		s.Topology.Queues = append(s.Topology.Queues, o.AuditLog)
	}
	for _, q := range service.Queues {
		stable := strings.NewReplacer()
		if q.PerInstance() {
			stable = strings.NewReplacer(q.Name, q.Base+"."+Instance)
		}
		s.declare(q.Topology, stable)
		queue := Queue{Name: stable.Replace(q.Name)}
		if q.Rate.Count > 0 {
			queue.Rate = q.Rate.String()
		}
		if q.Breaker.Failures > 0 {
			queue.Breaker = q.Breaker.String()
		}
		for _, h := range q.Handlers {
			queue.Handlers = append(queue.Handlers, handlerOf(bodies, h))
		}
		s.Consumes = append(s.Consumes, queue)
	}
	for _, t := range service.Sends {
		s.Sends = append(s.Sends, sendOf(bodies, t.Routed(o.Settings.Routes), own.Name))
	}
	for _, c := range service.Crons {
		s.Sends = append(s.Sends, Send{Message: messageOf(bodies, c.Message, []string{c.Name}), Queue: c.Queue, Cron: c.Expression, Zone: c.Zone})
	}
	for _, name := range slices.Sorted(maps.Keys(o.Errors)) {
		s.Errors = append(s.Errors, Error{Name: name, Schema: schema.OfJSON(o.Errors[name])})
	}
	return s
}

func (s *Service) declare(t bus.Topology, stable *strings.Replacer) {
	for _, e := range t.Exchanges {
		if !slices.ContainsFunc(s.Topology.Exchanges, func(o bus.Exchange) bool { return o.Name == e.Name }) {
			s.Topology.Exchanges = append(s.Topology.Exchanges, e)
		}
	}
	for _, q := range t.Queues {
		for _, name := range append(q.Linked(), &q.Name) {
			*name = stable.Replace(*name)
		}
		s.Topology.Queues = append(s.Topology.Queues, q)
	}
}

func messageOf(bodies *codec.Set, t reflect.Type, names []string) Message {
	described, _ := bodies.Message(t) // the service has no mistakes
	m := Message{Kind: described.Kind, Names: names}
	m.ContentType, m.Schema = bodies.Describe(described.Body)
	_, m.Result = bodies.Describe(described.Reply)
	return m
}

func handlerOf(bodies *codec.Set, h *routes.Handler) Handler {
	out := Handler{Name: h.Name, Message: Message{Kind: h.Kind}, Raw: h.Raw, Bindings: h.Bindings}
	if !h.Raw {
		out.Message = messageOf(bodies, h.Message, h.Names)
	}
	if !h.ReturnsResult {
		out.Result = nil
	}
	if h.Timeout > 0 {
		out.Timeout = tags.Duration(h.Timeout).String()
	}
	return out
}

func sendOf(bodies *codec.Set, t *contract.Type, own string) Send {
	s := Send{Message: messageOf(bodies, t.Go, t.Names), Exchange: t.Exchange, Topic: t.Topic, Keyed: t.Keyed, Queue: t.Queue}
	switch {
	case s.Exchange != "":
		s.Topic, s.Queue = cmp.Or(s.Topic, s.Queue), ""
	case t.Kind == contract.Event && s.Queue == "":
		s.Exchange = own
	default:
		s.Topic, s.Keyed = "", false
	}
	return s
}

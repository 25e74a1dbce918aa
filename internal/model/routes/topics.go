package routes

import (
	"cmp"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/tags"
)

func (r *reader) topicRequest(m marker, q queueMarker) queueRequest {
	t, sound := &contract.Reading{}, true
	if !isRaw(m.message) {
		if t, sound = r.inspect(m); t == nil {
			return queueRequest{}
		}
	}
	tag, report := tags.Parse[tags.TopicMarker](m.where, m.tag)
	r.found.Add(report.Mistakes...)

	var shared []bus.Binding

	if tag.Patterns == nil {
		shared = r.declared.bindingsOf(string(q.Queue))
	}
	covered := len(shared) > 0
	exchange, known := r.declared.exchange(m.where, cmp.Or(string(tag.Exchange), t.Exchange))
	switch {
	case tag.Patterns != nil || report.Lost("topic"):
	case t.Topic != "" && !t.Keyed:
		tag.Patterns = tags.Patterns{t.Topic}
	case covered && tag.Exchange == "":
	case exchange.Kind == bus.Fanout:
		tag.Patterns = tags.Patterns{everything}
	case covered || !known || r.declared.unseen || report.Lost("exchange"):
	case isRaw(m.message):
		r.needPatterns(m, "a raw handler has no topic of its own")
	case t.Keyed:
		r.needPatterns(m, "the event's key varies, as it has a RoutingKey method")
	case sound:
		r.needPatterns(m, "the event has no topic tag")
	}
	var bindings []bus.Binding
	for _, pattern := range tag.Patterns {
		bindings = append(bindings, r.declared.bind(m.where, tags.Quote(m.tag), exchange, pattern))
	}
	bindings = union(bindings, shared)

	h := r.handler(m, tag.Method, nil, report)
	if h != nil {
		h.Names, h.PerMessage, h.Exchange, h.Bindings = t.Names, q.Scope == tags.PerMessage, exchange.Name, bindings
		for _, b := range bindings {
			h.Patterns = append(h.Patterns, b.Pattern)
		}
		h.Patterns = union(h.Patterns)
		if len(bindings) > 0 {
			h.Exchange = bindings[0].Exchange
		}
		h.Inbox, h.timeout = tag.Inbox.On(), tag.Timeout
		h.override(m.where, tag.Chain)
	}
	settings := tags.Settings{Batch: tag.Batch, Wait: tag.Wait, Partition: tag.Partition, Rate: tag.Rate, Breaker: tag.Breaker}
	return queueRequest{settings: settings, where: m.where, queue: string(q.Queue), carries: contract.Event, handler: h}
}

func (r *reader) needPatterns(m marker, reason string) {
	r.add(m.where, "the marker has no pattern, and "+reason, "", `add a tag such as topic:"order.#"`)
}

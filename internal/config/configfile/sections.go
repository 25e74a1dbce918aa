package configfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/mapstructure"
	"go.yaml.in/yaml/v3"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/model/tags"
)

func (r *reader) exchange(e entry) {
	fields := []entry{{"type", e.line, e.value}}
	if e.value.Kind == yaml.MappingNode {
		fields = r.fields(e, "type", "durable", "auto_delete")
	}
	exchange := bus.Exchange{Name: e.key}
	for _, f := range fields {
		switch text := strings.ToLower(r.texts([]entry{f})[f.key]); {
		case f.key == "type":
			exchange.Kind = bus.ExchangeKind(text)
		case text != "" && text != "true" && text != "false":
			r.add(f.line, f.key+" is neither true nor false", "write true or false")
		case f.key == "durable":
			exchange.Transient = text == "false"
		default:
			exchange.AutoDelete = text == "true"
		}
	}
	r.file.Declared.Exchanges = append(r.file.Declared.Exchanges, routes.DeclaredExchange{Where: r.at(e.line), Exchange: exchange})
}

func (r *reader) queue(e entry) {
	q := routes.DeclaredQueue{Where: r.named("queue", e), Name: e.key}
	var plain []entry
	for _, f := range r.fields(e, append(tags.Keys[tags.Settings](), "bindings")...) {
		switch {
		case f.key != "bindings":
			plain = append(plain, f)
		case !isNull(f.value):
			for _, item := range f.items() {
				q.Bindings = append(q.Bindings, r.binding(item))
			}
		}
	}
	q.Settings = r.texts(plain)
	r.file.Declared.Queues = append(r.file.Declared.Queues, q)
}

// binding takes a bare value as a topic on the bus's exchange.
func (r *reader) binding(e entry) bus.Binding {
	fields := []entry{{"topic", e.line, e.value}}
	if e.value.Kind == yaml.MappingNode {
		fields = r.fields(e, "exchange", "topic")
	}
	texts := r.texts(fields)
	return bus.Binding{Exchange: texts["exchange"], Pattern: texts["topic"]}
}

func (r *reader) route(e entry) {
	route := bus.Route{Message: e.key}
	for _, f := range r.fields(e, "queue", "name", "exchange", "topic", "timeout") {
		texts := r.texts([]entry{f})
		decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
			Result:     &route,
			DecodeHook: mapstructure.StringToTimeDurationHookFunc(),
		})
		if err == nil {
			err = decoder.Decode(texts)
		}
		// The timeout is the one field that can fail. A zero would pass for unset.
		if err != nil || texts["timeout"] != "" && route.Timeout == 0 {
			r.add(f.line, f.key+" is not a time above zero", "write a time such as 500ms, 5s or 2m")
		}
	}
	r.file.Declared.Routes = append(r.file.Declared.Routes, routes.DeclaredRoute{Where: r.at(e.line), Route: route})
}

func (r *reader) handler(e entry) {
	r.file.Declared.Handlers = append(r.file.Declared.Handlers, routes.DeclaredHandler{
		Where: r.named("handler", e), Name: e.key, Settings: r.texts(r.fields(e, tags.Keys[tags.Handler]()...)),
	})
}

func (r *reader) named(kind string, e entry) string {
	return fmt.Sprintf("%s, %s %.60q", r.at(e.line), kind, e.key)
}

// texts returns the fields that have a value, written as in a tag.
func (r *reader) texts(fields []entry) map[string]string {
	texts := map[string]string{}
	for _, f := range fields {
		read := r.text
		switch f.key {
		case "retry", "retention", "breaker":
			read = r.list
		case "topic":
			read = r.required
		}
		text, ok := read(f)
		if slices.Contains([]string{"retry", "timeout", "rate", "breaker"}, f.key) {
			text = strings.ToLower(text) // as for the settings, 5S is 5s
		}
		if ok && (f.key == "retry" || f.key == "breaker") && f.value.Kind == yaml.SequenceNode && len(f.value.Content) == 0 {
			text = tags.None
		}
		if text = strings.TrimSpace(text); ok && text != "" {
			texts[f.key] = text
		}
	}
	return texts
}

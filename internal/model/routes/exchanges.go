package routes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/tags"
	"github.com/nijn/nijn/internal/topic"
)

// everything is the pattern of each binding to a fanout exchange.
const everything = "#"

func (ds *declarations) addExchange(e DeclaredExchange) {
	values := map[string]string{"name": e.Name}
	if e.Kind != "" {
		values["kind"] = string(e.Kind)
	}
	tag, report := tags.ParseMap[tags.Exchange](e.Where, values)
	ds.found.Add(report.Mistakes...)
	name, kind := string(tag.Name), bus.ExchangeKind(tag.Kind)
	i := slices.IndexFunc(ds.exchanges, func(other bus.Exchange) bool { return other.Name == name })
	switch {
	case name == "":
	case name == ds.own.Name && kind != "" && kind != ds.own.Kind:
		ds.add(e.Where, fmt.Sprintf("exchange %q is declared as %s, but it is the bus's own, which is %s", name, kind, ds.own.Kind), "",
			"choose another name, or set NIJN_EXCHANGE_TYPE")
	case name == ds.own.Name && (e.Transient && !ds.own.Transient || e.AutoDelete && !ds.own.AutoDelete):
		ds.add(e.Where, fmt.Sprintf("exchange %q is declared as not durable or as auto-delete, but it is the bus's own", name), "",
			"choose another name; beside Minor.Nijn, NIJN_COMPAT=minor-nijn makes the bus's own not durable")
	case i >= 0:
		earlier := &ds.exchanges[i]
		earlier.Kind = cmp.Or(kind, earlier.Kind)
		earlier.Transient, earlier.AutoDelete = earlier.Transient || e.Transient, earlier.AutoDelete || e.AutoDelete
	case name == ds.own.Name:
		ds.exchanges = append(ds.exchanges, ds.own)
	default:
		ds.exchanges = append(ds.exchanges, bus.Exchange{Name: name, Kind: cmp.Or(kind, bus.Topic), Transient: e.Transient, AutoDelete: e.AutoDelete})
	}
}

func (ds *declarations) lookUp(name string) (bus.Exchange, bool) {
	if name == "" || name == ds.own.Name {
		return ds.own, true
	}
	if i := slices.IndexFunc(ds.exchanges, func(e bus.Exchange) bool { return e.Name == name }); i >= 0 {
		return ds.exchanges[i], true
	}
	return bus.Exchange{Name: name, Kind: bus.Topic}, false
}

// exchange returns the named exchange, or the bus's for no name. An unknown one is a mistake.
func (ds *declarations) exchange(where, name string) (e bus.Exchange, known bool) {
	if e, known = ds.lookUp(name); !known && !ds.unseen {
		names := []string{ds.own.Name}
		for _, other := range ds.exchanges {
			names = append(names, other.Name)
		}
		nearest, _ := mistake.Nearest(name, names)
		ds.add(where, fmt.Sprintf("exchange %q is not declared; the nearest is %q", name, nearest), "",
			"correct the name, or declare it with DeclareExchange or in the config file")
	}
	return e, known
}

// exchangesOf returns the exchanges that the bindings use.
func (ds *declarations) exchangesOf(bindings []bus.Binding) (used []bus.Exchange) {
	for _, b := range bindings {
		e, _ := ds.lookUp(b.Exchange)
		used = append(used, e)
	}
	return union(used)
}

// bind fits a valid pattern to the kind of its exchange.
func (ds *declarations) bind(where, have string, e bus.Exchange, pattern string) bus.Binding {
	switch {
	case e.Kind == bus.Fanout:
		pattern = everything
	case e.Kind == bus.Direct && strings.ContainsAny(pattern, "*#"):
		ds.add(where, fmt.Sprintf("the pattern %q has a wildcard, which a direct exchange does not match", pattern),
			have, "list the exact keys, or use a topic exchange")
	}
	return bus.Binding{Exchange: e.Name, Pattern: pattern}
}

func (ds *declarations) readBinding(where string, b bus.Binding) bus.Binding {
	e, known := ds.exchange(where, strings.TrimSpace(b.Exchange))
	pattern := strings.TrimSpace(b.Pattern)
	var bad *topic.Error
	switch {
	case pattern == "" && known && e.Kind != bus.Fanout:
		ds.add(where, fmt.Sprintf("the binding to the %s exchange %q has no pattern", e.Kind, e.Name), "", `give it one, such as "order.placed"`)
	case pattern != "" && errors.As(topic.CheckPattern(pattern), &bad):
		ds.add(where, "a binding is not valid: "+bad.Cause, "", bad.Fix)
	}
	return ds.bind(where, "", e, pattern)
}

package routes

import (
	"reflect"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

// Inspect is [Describe] for one listener whose host is unknown. It leaves out
// what a builder, a config file or another listener could make right:
// exchanges, bindings, chains, and how most of a queue's settings fit together.
func Inspect(t shape.Type, constructed bool) mistake.List {
	l, found := resolveType(t)
	if l == nil {
		return found
	}
	l.constructed = constructed
	name([]*Listener{l})
	declared := &declarations{found: &found, own: bus.Exchange{Kind: bus.Topic}, unseen: true}
	drafts := newDraftSet(&found, nil)
	drafts.read(l, declared, nil)
	drafts.checkTags()
	return found
}

// InspectConstructor checks the type of a constructor, which is nil for an untyped
// nil. It returns the listener's struct, or nil if that is unclear.
func InspectConstructor(fn shape.Type) (shape.Type, mistake.List) {
	l, found := resolveConstructor(fn, false)
	if l == nil {
		return nil, found
	}
	return l.shape, found
}

// Marks lists the messages that the markers of struct t name, with those of
// the structs that it embeds. Sent has those of its Sends markers.
func Marks(t shape.Type) (all, sent []shape.Type) {
	if t.Kind() != reflect.Struct {
		return nil, nil
	}
	r := reader{Listener: &Listener{shape: t, Name: contract.ShortName(t)}, found: new(mistake.List)}
	r.readFields(t, nil)
	for _, m := range r.markers {
		if m.message != nil {
			all = append(all, m.message)
		}
		if m.role == sendsRole {
			sent = append(sent, m.message)
		}
	}
	return all, sent
}

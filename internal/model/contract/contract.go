// Package contract works out what a message type promises on the wire: its
// kind, its names and its address.
//
// Start with [Read]. The publisher and the listeners both ask here, by way of
// package codec, so the two sides cannot read one type in two ways.
package contract

import (
	"fmt"
	"reflect"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
)

// Type describes a message type. It is shared, so treat it as read-only.
type Type struct {
	Go       reflect.Type // the struct
	Kind     Kind
	Names    []string // the first is sent, and all are accepted
	Topic    string
	Queue    string
	Exchange string // of an event; "" is the bus's own
	Timeout  time.Duration
	Stored   bool         // it is a command tagged expires:"never"
	Result   reflect.Type // of a command
	Keyed    bool         // it is an event with a RoutingKey() string method
	Protobuf bool         // it is tagged codec:"protobuf"
}

type keyed interface{ RoutingKey() string }

// Key returns the routing key of msg, which is a t.Go or a non-nil pointer to one.
func (t *Type) Key(msg any) string {
	if !t.Keyed {
		return t.Topic
	}
	k, ok := msg.(keyed)
	if !ok {
		addressable := reflect.New(t.Go)
		addressable.Elem().Set(reflect.ValueOf(msg))
		k = addressable.Interface().(keyed)
	}
	return k.RoutingKey()
}

// IsMessage reports whether t, or what it points to, embeds a kind of message.
// It may still have mistakes.
func IsMessage(t reflect.Type) bool { return t != nil && Embeds(shape.Of(t)) }

// Embeds is [IsMessage] for a type from any source.
func Embeds(t shape.Type) bool { return len(findEmbeds(Deref(t))) > 0 }

// Reading is a message type from any source. In the analyzer, Go and Result are nil.
type Reading struct {
	Type
	Shape, ResultShape shape.Type
	// CodecUnclear says that a mistake in the tag may have cost it its codec.
	CodecUnclear bool
}

// Read describes a message struct, or a pointer to one. After a mistake it holds
// what could be worked out, and is nil if not even the kind is clear.
func Read(t shape.Type) (*Reading, mistake.List) {
	if t == nil {
		return nil, mistake.List{{Where: "nil", Cause: "it is not a message", Fix: "pass an event, a task or a command"}}
	}
	t = Deref(t)
	e, found := onlyEmbed(t)
	if e == nil {
		return nil, found
	}
	typ := &Reading{Type: Type{Go: t.Runtime(), Kind: e.kind}, Shape: t, ResultShape: e.result}
	report := typ.readTag(e)
	found.Add(report.Mistakes...)
	typ.CodecUnclear = !typ.Protobuf && report.Lost("codec")
	if typ.Names == nil && !report.Lost("name") {
		found.Add(typ.nameAfterType()...)
	}
	if typ.Kind == Event {
		found.Add(typ.findRoutingKey()...)
	}
	if e.result != nil {
		typ.Result = e.result.Runtime()
	}
	return typ, found
}

func (t *Reading) readTag(e *embedding) *tags.Report {
	where, raw := ShortName(t.Shape)+", "+ShortName(Deref(e.field.Type)), string(e.field.Tag)
	switch t.Kind {
	case Event:
		tag, report := tags.Parse[tags.Event](where, raw)
		t.Names, t.Topic, t.Exchange = tag.Names, string(tag.Topic), string(tag.Exchange)
		t.Protobuf = tag.Codec == tags.Protobuf
		return report
	case Task:
		tag, report := tags.Parse[tags.Task](where, raw)
		t.Names, t.Queue = tag.Names, string(tag.Queue)
		t.Protobuf = tag.Codec == tags.Protobuf
		return report
	default:
		tag, report := tags.Parse[tags.Command](where, raw)
		t.Names, t.Queue, t.Timeout, t.Stored = tag.Names, string(tag.Queue), time.Duration(tag.Timeout), tag.Expires == tags.Never
		t.Protobuf = tag.Codec == tags.Protobuf
		return report
	}
}

func (t *Reading) nameAfterType() mistake.List {
	name := BareName(t.Shape)
	if t.Shape.Name() == "" || len(name) > bus.MaxName {
		return mistake.List{{
			Where: ShortName(t.Shape),
			Cause: fmt.Sprintf("the type has no name of 1 to %d bytes to go by on the wire", bus.MaxName),
			Fix:   `add a tag such as name:"OrderPlaced" to the embed`,
		}}
	}
	t.Names = []string{name}
	return nil
}

func (t *Reading) findRoutingKey() mistake.List {
	pointer := t.Shape.Pointer()
	t.Keyed = shape.Implements[keyed](pointer)
	if m, ok := shape.Method(pointer, "RoutingKey"); ok && !t.Keyed {
		return mistake.List{{
			Where: ShortName(t.Shape) + ", RoutingKey",
			Cause: "the method has the wrong shape, so it would never be called",
			Have:  Signature(m),
			Fix:   "declare it as RoutingKey() string",
		}}
	}
	return nil
}

package codec

import (
	"reflect"
	"slices"
	"sync"

	"github.com/nijn/nijn/internal/codec/schema"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

// Type is a Go type as a body: a message, or a command's result. It is shared, so treat it as read-only.
type Type struct {
	Go reflect.Type
	// generated is the pointer to a generated struct that is the whole body, if that is protobuf.
	generated reflect.Type
	// holder is the index of a message's field of that type. A result has none: it is of that type.
	holder []int
	// members are the names that JSON can fill.
	members []string
}

func jsonType(t reflect.Type) *Type { return &Type{Go: t, members: schema.Members(t)} }

func protobufType(t, generated reflect.Type, holder []int) *Type {
	return &Type{Go: t, generated: generated, holder: holder, members: protobuf.Members(generated)}
}

// Message is a message type with its bodies.
type Message struct {
	*contract.Type
	Body *Type
	// Reply is nil unless it is a command.
	Reply *Type
}

type messageVerdict struct {
	message *Message
	found   mistake.List
}

// messages holds a messageVerdict for each reflect.Type: the first map for
// the buses whose own codec may write JSON, the second for the others.
var messages [2]sync.Map

// Message describes a message struct, or a pointer to one. It reflects once
// for each type. The error is a [mistake.List].
func (s *Set) Message(t reflect.Type) (*Message, error) {
	known := &messages[0]
	if s.own.isOtherThanJSON() {
		known = &messages[1]
	}
	cached, ok := known.Load(t)
	if !ok {
		cached, _ = known.LoadOrStore(t, s.describe(t))
	}
	v := cached.(*messageVerdict)
	return v.message, v.found.Err()
}

func (s *Set) describe(t reflect.Type) *messageVerdict {
	r, found := s.Inspect(shape.Of(t))
	if len(found) > 0 {
		return &messageVerdict{found: slices.Clip(found)}
	}
	m := &Message{Type: &r.Type}
	if r.Protobuf {
		holder := dataFields(r.Shape)[0]
		m.Body = protobufType(r.Go, holder.Type.Runtime(), []int{holder.Index})
	} else {
		m.Body = jsonType(r.Go)
	}
	switch {
	case r.Result == nil:
	case r.Protobuf && isGenerated(r.ResultShape):
		m.Reply = protobufType(r.Result, r.Result, nil)
	default:
		m.Reply = jsonType(r.Result)
	}
	return &messageVerdict{message: m}
}

// Inspect is [contract.Read], and also finds what the type's codec cannot carry.
func (s *Set) Inspect(t shape.Type) (*contract.Reading, mistake.List) {
	r, found := contract.Read(t)
	switch {
	case r == nil || r.CodecUnclear:
	case r.Protobuf:
		found.Add(checkProtobuf(r)...)
	case !s.own.isOtherThanJSON():
		found.Add(checkJSON(r)...)
	}
	return r, found
}

// ResultOf describes the result in a reply, where the command is not known.
func ResultOf(t reflect.Type, contentType string) *Type {
	if contentType == ContentTypeProtobuf && protobuf != nil && isGenerated(shape.Of(t)) {
		return protobufType(t, t, nil)
	}
	return jsonType(t)
}

// Describe returns the content type in which a t is sent, or "" for JSON, and its schema, if that is known.
func (s *Set) Describe(t *Type) (contentType string, _ *schema.Schema) {
	switch {
	case t == nil:
		return "", nil
	case t.generated != nil:
		return ContentTypeProtobuf, protobuf.Schema(t.generated)
	case s.own.isOtherThanJSON():
		return s.own.contentType, nil
	}
	return "", schema.OfJSON(t.Go)
}

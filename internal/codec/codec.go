// Package codec turns message bodies into Go values and back.
//
// Start with [New], which gives the codecs of one bus. The [Set] picks one for
// each message: by its Go type to write it, and by what it says of itself to read it.
package codec

import (
	"encoding/json"
	"errors"
	"reflect"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/payload"
)

// The content types that nijn writes.
const (
	ContentTypeJSON     = "application/json"
	ContentTypeProtobuf = "application/x-protobuf"
	contentTypeUnknown  = "application/octet-stream"
)

// Codec is one way to write a body.
type Codec struct {
	bus.Codec
	// contentType is empty for a bus's own codec that does not name one.
	contentType string
	media       payload.MediaType
	charset     string
}

func newCodec(c bus.Codec, contentType string) *Codec {
	media, charset := payload.ParseContentType(contentType)
	return &Codec{c, contentType, media, charset}
}

// ContentType returns that of a body that c has written.
func (c *Codec) ContentType(body []byte) string {
	switch {
	case c.contentType != "":
		return c.contentType
	case json.Valid(body):
		return ContentTypeJSON
	}
	return contentTypeUnknown
}

// isOtherThanJSON reports whether c is known not to write JSON.
func (c *Codec) isOtherThanJSON() bool { return c.media != "" && !c.media.IsJSON() }

// Encode writes v, which is a t or a pointer to one. The body is never nil.
func (c *Codec) Encode(t *Type, v any) ([]byte, error) {
	if t.holder != nil {
		field := reflect.Indirect(reflect.ValueOf(v)).FieldByIndex(t.holder)
		if field.IsNil() {
			return nil, errors.New("its protobuf message is nil")
		}
		v = field.Interface()
	}
	body, err := c.Marshal(v)
	if body == nil && err == nil {
		body = []byte{}
	}
	return body, err
}

// Decode reads what Encode has written into the t that pointer points to.
func (c *Codec) Decode(t *Type, data []byte, pointer any) error {
	if t.generated != nil {
		field := reflect.ValueOf(pointer).Elem()
		if field.Kind() == reflect.Pointer && t.holder != nil {
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
		if t.holder != nil {
			field = field.FieldByIndex(t.holder)
		}
		field.Set(reflect.New(t.generated.Elem()))
		pointer = field.Interface()
	}
	return c.Unmarshal(data, pointer)
}

// Transcode returns a t that c has written as another codec writes it.
func (c *Codec) Transcode(t *Type, data []byte, to *Codec) ([]byte, error) {
	if to == c {
		return data, nil
	}
	v := reflect.New(t.Go)
	if err := c.Decode(t, data, v.Interface()); err != nil {
		return nil, err
	}
	return to.Encode(t, v.Elem().Interface())
}

// EmptyResult is the reply to a command whose result is struct{}.
func (c *Codec) EmptyResult() []byte {
	if c.media.IsJSON() {
		return []byte("{}")
	}
	if c.IsProtobuf() {
		return []byte{}
	}
	return c.tryMarshal(struct{}{})
}

// tryMarshal is for a value that the user has not asked to be written. It returns nil if c cannot.
func (c *Codec) tryMarshal(v any) []byte {
	defer func() { _ = recover() }()
	if body, err := c.Marshal(v); err == nil {
		return body
	}
	return nil
}

// tryDecode is for data that the user has not asked to be read. It returns as much of a t as c could read.
func (c *Codec) tryDecode(t reflect.Type, data []byte) (v reflect.Value) {
	defer func() { _ = recover() }()
	v = reflect.New(t).Elem()
	_ = c.Unmarshal(data, v.Addr().Interface())
	return v
}

// IsProtobuf reports whether c writes protobuf's binary form, in which a message of zeros has no bytes.
func (c *Codec) IsProtobuf() bool { return c.media.IsProtobuf() }

// Set is the codecs of one bus. It is safe for concurrent use.
type Set struct {
	own     *Codec // for every type that is not tagged for protobuf
	maxBody int
	added   []string // as in [MemberAdder]
}

// MemberAdder is the codec of a bus on which every event, task and command
// gains some members, whatever its type. They do not show that a body fits a type.
type MemberAdder interface{ AddedMembers() []string }

// New returns the codecs of a bus with these settings.
func New(s bus.Settings) *Set {
	set := &Set{own: plainJSON, maxBody: s.WithDefaults().MaxBody}
	if labelled, ok := s.Codec.(bus.LabelledCodec); ok {
		set.own = newCodec(labelled, labelled.ContentType())
	} else if s.Codec != nil {
		set.own = newCodec(s.Codec, "")
	}
	if adder, ok := s.Codec.(MemberAdder); ok {
		set.added = adder.AddedMembers()
	}
	return set
}

// Writer returns the codec with which a t is sent.
func (s *Set) Writer(t *Type) *Codec {
	if t.generated != nil {
		return protobuf.binary
	}
	return s.own
}

// IsPlain reports whether a t is sure to be read without calling any of the user's code.
func (s *Set) IsPlain(t *Type) bool {
	return t.generated != nil || s.own == plainJSON && fast(reflect.PointerTo(t.Go))
}

// LabelOf is [payload.LabelOf], within the bus's limit.
func (s *Set) LabelOf(m *bus.Message) (payload.Label, error) { return payload.LabelOf(m, s.maxBody) }

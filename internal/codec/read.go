package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/payload"
)

// Reading is how a body was read.
type Reading struct {
	// Codec has read it, so the sender can read a reply in it.
	Codec *Codec
	// Expanded is the size of a body that unpacking has made larger, or 0.
	Expanded int
}

// errNull refuses a body that JSON would read as a value of zeros.
var errNull = errors.New("it is null")

// Read decodes an event, task or command into the t that pointer points to.
func (s *Set) Read(m *bus.Message, t *Type, pointer any) (Reading, error) {
	return s.read(&reader{m: m, t: t, fromNijn: IsFromNijn(m), refusesNull: true, added: s.added}, pointer)
}

// ReadReply decodes a command's result into the t that pointer points to.
func (s *Set) ReadReply(m *bus.Message, t *Type, pointer any) error {
	fromNijn := m.AppID == ReplyAppID
	if t.Go == reflect.TypeFor[struct{}]() {
		media, _ := payload.ParseContentType(m.ContentType)
		if fromNijn || media.IsProtobuf() || !s.own.media.IsJSON() {
			return nil // there is nothing to read, and not every codec can read that
		}
	}
	_, err := s.read(&reader{m: m, t: t, fromNijn: fromNijn, isReply: true, refusesNull: !fromNijn && !takesNull(t)}, pointer)
	return err
}

// ReadError returns the JSON in an error reply, or its body as it is if that cannot be unpacked.
func (s *Set) ReadError(m *bus.Message) []byte {
	if p, err := payload.Open(m, s.maxBody); err == nil {
		if text, err := payload.Text(p.Data); err == nil {
			return text
		}
	}
	return m.Body
}

// takesNull reports whether a t can tell null from its other values, or has no other.
func takesNull(t *Type) bool {
	switch t.Go.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	return t.Go.Size() == 0 || t.readsItself() && string(plainJSON.tryMarshal(reflect.New(t.Go).Interface())) == "null"
}

// reader reads one body.
type reader struct {
	m *bus.Message
	t *Type
	// fromNijn says that a Go type wrote the body. It may hold none of t's fields, since empty ones can be left out.
	fromNijn    bool
	isReply     bool
	refusesNull bool
	added       []string // as in [MemberAdder]
}

func (s *Set) read(r *reader, pointer any) (reading Reading, err error) {
	if c := s.Writer(r.t); !r.needsNoOpening(c) {
		reading, err = s.openAndRead(r, pointer)
	} else if reading.Codec, err = c, r.decode(c, r.m.Body, pointer); err == nil && !r.fromNijn {
		err = s.checkFilled(r, c, r.m.Body, pointer)
	}
	if err != nil {
		return reading, fmt.Errorf("%w (%s)", err, declared(r.m))
	}
	return reading, nil
}

// needsNoOpening reports whether the body goes as it came to c, the codec that writes the type.
func (r *reader) needsNoOpening(c *Codec) bool {
	switch m := r.m; {
	case c.contentType == "":
		return true // nothing says what it does for itself
	case m.ContentEncoding != "":
		return false
	case r.isReply && m.Name == ReplyName && m.ContentType == ContentTypeJSON && c.isOtherThanJSON() && r.t.generated == nil:
		return true // a reply is in its command's codec, though the first version calls every body JSON
	case !r.fromNijn:
		return m.ContentType == c.contentType && c.charset != "" && c.isOtherThanJSON()
	case hasBOM(m.Body) && c.media.IsJSON():
		return false
	default:
		return m.ContentType == c.contentType
	}
}

func hasBOM(body []byte) bool { return bytes.HasPrefix(body, []byte("\ufeff")) }

// open leaves an envelope on for a codec that names its content type.
func (s *Set) open(r *reader) (payload.Payload, error) {
	if media, _ := payload.ParseContentType(r.m.ContentType); media == s.Writer(r.t).media {
		return payload.Unpack(r.m, s.maxBody)
	}
	return payload.Open(r.m, s.maxBody)
}

func (s *Set) openAndRead(r *reader, pointer any) (Reading, error) {
	p, err := s.open(r)
	if err == nil {
		err = s.keepEnvelope(&p, r.t)
	}
	if err != nil {
		return Reading{}, err
	}
	c, err := s.readerOf(&p, r.t)
	reading := Reading{c, p.Expanded}
	switch {
	case err != nil:
		return reading, err
	case p.Absent && len(r.t.members) > 0:
		return reading, fmt.Errorf("it holds no data, and the type has the fields %s", list(r.t.members))
	case p.Absent && r.t.generated == nil && (r.t.Go.Kind() == reflect.Struct || takesNull(r.t)):
		return reading, nil
	case p.Absent && !c.IsProtobuf():
		p.Data = []byte("{}")
	case c.media.IsJSON():
		if p.Data, err = payload.Text(p.Data); err != nil {
			return reading, asJSON(r.m, &p, r.t, err)
		}
	}
	if r.t.generated != nil && !c.IsProtobuf() && r.added != nil {
		// Protobuf's JSON would refuse them as misspelt, if the type has fields that are so named.
		p.Data = keepMembers(p.Data, func(name string) bool { return !slices.Contains(r.added, name) || slices.Contains(r.t.members, name) })
	}
	data, err := p.In(c.charset)
	if err != nil {
		return reading, err
	}
	if err := r.decode(c, data, pointer); err != nil && c.media.IsJSON() && !json.Valid(p.Data) {
		return reading, asJSON(r.m, &p, r.t, err)
	} else if err != nil {
		return reading, err
	}
	// No Go type writes protobuf's JSON, so there even nijn's names may be the wrong ones.
	if r.fromNijn && p.Envelope == nil && (r.t.generated == nil || c.IsProtobuf()) {
		return reading, nil
	}
	return reading, s.checkFilled(r, c, p.Data, pointer)
}

// readerOf picks the codec for a payload.
func (s *Set) readerOf(p *payload.Payload, t *Type) (*Codec, error) {
	own := s.own
	switch {
	case t.generated != nil && p.Type.IsProtobuf():
		return protobuf.binary, nil
	case t.generated != nil:
		return protobuf.json, nil
	case own.media == p.Type || own.IsProtobuf() && p.Type.IsProtobuf():
		return own, nil
	case p.Type.IsProtobuf():
		return nil, errors.New(`it is protobuf, and the type's embed has no tag codec:"protobuf"`)
	case own.media.IsEnvelope() && p.Envelope != nil:
		return plainJSON, nil
	case own.media.IsJSON():
		return own, nil
	}
	// Before the bus's codec named its content type, its bodies went out under others.
	if text, err := payload.Text(p.Data); err == nil && json.Valid(text) {
		return plainJSON, nil
	}
	return own, nil
}

func (r *reader) decode(c *Codec, data []byte, pointer any) error {
	if r.refusesNull && !c.isOtherThanJSON() && string(bytes.TrimSpace(data)) == "null" {
		return errNull
	}
	return c.Decode(r.t, data, pointer)
}

// asJSON says why a body that is not JSON was read as that.
func asJSON(m *bus.Message, p *payload.Payload, t *Type, err error) error {
	if method, ok := m.Headers.Text("compression"); ok {
		return fmt.Errorf(`its header "compression" says %.80q, which is not undone; have the sender leave it uncompressed`, method)
	}
	expected := "JSON"
	if t.generated != nil {
		expected += ", or protobuf with the content type " + ContentTypeProtobuf
	}
	if p.Envelope != nil && !p.Type.IsJSON() {
		expected += fmt.Sprintf(", and its envelope says %.80q", p.Type)
	}
	if m.ContentEncoding != "" {
		expected += "; of the content encodings, only gzip and charsets are undone"
	}
	return fmt.Errorf("%w; expected %s", err, expected)
}

// declared spells what a message says of its body.
func declared(m *bus.Message) string {
	said := []string{"it has no content type"}
	if m.ContentType != "" {
		said[0] = fmt.Sprintf("its content type is %q", m.ContentType)
	}
	if m.ContentEncoding != "" {
		said = append(said, fmt.Sprintf("its content encoding is %q", m.ContentEncoding))
	}
	return strings.Join(said, ", and ")
}

package outbox

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
)

// properties is a stored message without its body: the JSON in the column of
// that name. Headers are kept by type, since JSON alone would turn an int64 into
// a float. Earlier releases send rows too, so what they read keeps its place.
// It has no []byte and no recursion, either of which would keep it from the fast JSON library.
type properties struct {
	Exchange        string `json:"exchange,omitempty"`
	RoutingKey      string `json:"routing_key"`
	Name            string `json:"type"`
	ID              string `json:"message_id"`
	CorrelationID   string `json:"correlation_id,omitempty"`
	ReplyTo         string `json:"reply_to,omitempty"`
	Timestamp       int64  `json:"timestamp,omitempty"` // Unix nanoseconds
	Expiration      string `json:"expiration,omitempty"`
	ContentType     string `json:"content_type,omitempty"`
	ContentEncoding string `json:"content_encoding,omitempty"`
	AppID           string `json:"app_id,omitempty"`
	UserID          string `json:"user_id,omitempty"`
	Priority        uint8  `json:"priority,omitempty"`
	Transient       bool   `json:"transient,omitempty"`
	Task            bool   `json:"task,omitempty"`

	Texts  map[string]string    `json:"texts,omitempty"`
	Ints   map[string]int64     `json:"ints,omitempty"`
	Floats map[string]float64   `json:"floats,omitempty"`
	Bools  map[string]bool      `json:"bools,omitempty"`
	Times  map[string]time.Time `json:"times,omitempty"`
	Bytes  map[string]string    `json:"bytes,omitempty"` // in base64

	// These have what the fields above cannot carry exactly, and override them:
	// properties that are not UTF-8, a timestamp that nanoseconds cannot express, and all other headers.
	Raw     map[string]string `json:"raw,omitempty"` // in base64
	Seconds *int64            `json:"seconds,omitempty"`
	Others  string            `json:"others,omitempty"` // a []field in JSON
}

// textProperty is a property as a message has it, and as it is stored.
type textProperty struct {
	name          string
	plain, stored *string
}

func (p *properties) texts(m *bus.Message) [11]textProperty {
	return [...]textProperty{
		{"exchange", &m.Exchange, &p.Exchange}, {"routing_key", &m.RoutingKey, &p.RoutingKey}, {"type", &m.Name, &p.Name},
		{"message_id", &m.ID, &p.ID}, {"correlation_id", &m.CorrelationID, &p.CorrelationID}, {"reply_to", &m.ReplyTo, &p.ReplyTo},
		{"expiration", &m.Expiration, &p.Expiration}, {"content_type", &m.ContentType, &p.ContentType},
		{"content_encoding", &m.ContentEncoding, &p.ContentEncoding}, {"app_id", &m.AppID, &p.AppID}, {"user_id", &m.UserID, &p.UserID},
	}
}

func put[V any](m *map[string]V, name string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[name] = value
}

// encode takes a message that has passed its Check.
func encode(m *bus.Message, task bool) (string, error) {
	p := properties{Priority: m.Priority, Transient: m.Transient, Task: task}
	for _, t := range p.texts(m) {
		if *t.stored = *t.plain; !utf8.ValidString(*t.plain) {
			*t.stored = strings.ToValidUTF8(*t.plain, "\uFFFD")
			put(&p.Raw, t.name, base64.StdEncoding.EncodeToString([]byte(*t.plain)))
		}
	}
	if at := m.Timestamp; fitsNanoseconds(at) {
		p.Timestamp = at.UnixNano()
	} else if !at.IsZero() {
		p.Seconds = new(at.Unix())
	}
	var others []field
	for name, value := range m.Headers {
		if name != headerKey && !p.addHeader(name, value) {
			others = append(others, fieldOf(name, value))
		}
	}
	if others != nil {
		text, _ := codec.Marshal(others) // it holds nothing that JSON cannot
		p.Others = string(text)
	}
	text, err := codec.Marshal(p)
	return string(text), err
}

func fitsNanoseconds(t time.Time) bool {
	return t.UnixNano() != 0 && time.Unix(0, t.UnixNano()).Equal(t)
}

// addHeader reports whether the maps can keep a header exactly. Where they only come near, that is for earlier releases.
func (p *properties) addHeader(name string, value any) (exact bool) {
	if !utf8.ValidString(name) {
		return false
	}
	switch v := value.(type) {
	case string:
		if !utf8.ValidString(v) {
			put(&p.Bytes, name, base64.StdEncoding.EncodeToString([]byte(v)))
			return false
		}
		put(&p.Texts, name, v)
	case []byte:
		put(&p.Bytes, name, base64.StdEncoding.EncodeToString(v))
	case int:
		put(&p.Ints, name, int64(v))
	case int64:
		put(&p.Ints, name, v)
	case float64:
		put(&p.Floats, name, v)
	case bool:
		put(&p.Bools, name, v)
	case time.Time:
		if !fitsNanoseconds(v) {
			return false
		}
		put(&p.Times, name, v.UTC())
	default:
		if n, ok := (bus.Headers{name: value}).Int(name); ok {
			put(&p.Ints, name, n)
		}
		return false
	}
	return true
}

func decode(text string, body []byte) (m bus.Message, task bool, err error) {
	var p properties
	if err = codec.Unmarshal([]byte(text), &p); err == nil {
		m.Body, m.Priority, m.Transient = body, p.Priority, p.Transient
		err = errors.Join(p.restoreProperties(&m), p.restoreHeaders(&m))
	}
	if err != nil {
		return m, false, fmt.Errorf("the row's properties cannot be read: %w", err)
	}
	return m, p.Task, nil
}

func (p *properties) restoreProperties(m *bus.Message) error {
	for _, t := range p.texts(m) {
		if *t.plain = *t.stored; p.Raw[t.name] != "" {
			raw, err := base64.StdEncoding.DecodeString(p.Raw[t.name])
			if err != nil {
				return err
			}
			*t.plain = string(raw)
		}
	}
	if p.Seconds != nil {
		m.Timestamp = time.Unix(*p.Seconds, 0)
	} else if p.Timestamp != 0 {
		m.Timestamp = time.Unix(0, p.Timestamp)
	}
	return nil
}

func (p *properties) restoreHeaders(m *bus.Message) (err error) {
	m.Headers = bus.Headers{}
	restore(m.Headers, p.Texts)
	restore(m.Headers, p.Ints)
	restore(m.Headers, p.Floats)
	restore(m.Headers, p.Bools)
	restore(m.Headers, p.Times)
	for name, text := range p.Bytes {
		if m.Headers[name], err = base64.StdEncoding.DecodeString(text); err != nil {
			return err
		}
	}
	if p.Others == "" {
		return nil
	}
	var others []field
	if err := codec.Unmarshal([]byte(p.Others), &others); err != nil {
		return err
	}
	return readFields(m.Headers, others)
}

func restore[V any](to bus.Headers, from map[string]V) {
	for name, value := range from {
		to[name] = value
	}
}

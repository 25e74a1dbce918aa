package outbox

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
)

// properties is a stored message without its body: the JSON in the column of
// that name. Headers are kept by type, since JSON alone would turn an int64 into a float.
type properties struct {
	Exchange        string `json:"exchange,omitempty"`
	RoutingKey      string `json:"routing_key"`
	Name            string `json:"type"`
	ID              string `json:"message_id"`
	CorrelationID   string `json:"correlation_id,omitempty"`
	Timestamp       int64  `json:"timestamp,omitempty"`
	Expiration      string `json:"expiration,omitempty"`
	ContentType     string `json:"content_type,omitempty"`
	ContentEncoding string `json:"content_encoding,omitempty"`
	AppID           string `json:"app_id,omitempty"`
	Priority        uint8  `json:"priority,omitempty"`
	Task            bool   `json:"task,omitempty"`

	Texts  map[string]string    `json:"texts,omitempty"`
	Ints   map[string]int64     `json:"ints,omitempty"`
	Floats map[string]float64   `json:"floats,omitempty"`
	Bools  map[string]bool      `json:"bools,omitempty"`
	Times  map[string]time.Time `json:"times,omitempty"`
	Bytes  map[string][]byte    `json:"bytes,omitempty"`
}

func put[V any](m *map[string]V, name string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[name] = value
}

func encode(m *bus.Message, task bool) (string, error) {
	p := properties{
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Name: m.Name, ID: m.ID, CorrelationID: m.CorrelationID,
		Expiration: m.Expiration, ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, AppID: m.AppID, Priority: m.Priority,
		Task: task,
	}
	if !m.Timestamp.IsZero() {
		p.Timestamp = m.Timestamp.UnixNano()
	}
	for name, value := range m.Headers {
		if n, ok := m.Headers.Int(name); ok {
			value = n
		}
		switch v := value.(type) {
		case string:
			if !utf8.ValidString(v) {
				put(&p.Bytes, name, []byte(v))
			} else if name != headerKey {
				put(&p.Texts, name, v)
			}
		case []byte:
			put(&p.Bytes, name, v)
		case int64:
			put(&p.Ints, name, v)
		case float64:
			put(&p.Floats, name, v)
		case bool:
			put(&p.Bools, name, v)
		case time.Time:
			put(&p.Times, name, v)
		default:
			return "", fmt.Errorf("header %q holds a %T, which the outbox cannot store; use a type that publisher.Header takes", name, value)
		}
	}
	text, err := codec.Marshal(p)
	return string(text), err
}

func decode(text string, body []byte) (m bus.Message, task bool, err error) {
	var p properties
	if err := codec.Unmarshal([]byte(text), &p); err != nil {
		return m, false, fmt.Errorf("the row's properties cannot be read: %w", err)
	}
	m = bus.Message{
		Exchange: p.Exchange, RoutingKey: p.RoutingKey, Name: p.Name, ID: p.ID, CorrelationID: p.CorrelationID,
		Expiration: p.Expiration, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding, AppID: p.AppID, Priority: p.Priority,
		Headers: bus.Headers{}, Body: body,
	}
	if p.Timestamp != 0 {
		m.Timestamp = time.Unix(0, p.Timestamp)
	}
	restore(m.Headers, p.Texts)
	restore(m.Headers, p.Ints)
	restore(m.Headers, p.Floats)
	restore(m.Headers, p.Bools)
	restore(m.Headers, p.Times)
	restore(m.Headers, p.Bytes)
	return m, p.Task, nil
}

func restore[V any](to bus.Headers, from map[string]V) {
	for name, value := range from {
		to[name] = value
	}
}

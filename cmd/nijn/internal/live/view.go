package live

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nijn/nijn/bus"
)

// view is a whole message, as it is printed.
type view struct {
	ID            string            `json:"id"`
	Name          string            `json:"name"`
	Key           string            `json:"key"`
	Time          time.Time         `json:"time,omitzero"`
	CorrelationID string            `json:"correlationId,omitempty"`
	ContentType   string            `json:"contentType,omitempty"`
	Encoding      string            `json:"contentEncoding,omitempty"`
	Headers       map[string]string `json:"headers,omitempty"`
	// A body is in one of these two: unpacked if it is JSON, and otherwise as it came.
	Body       json.RawMessage `json:"body,omitempty"`
	BodyBase64 []byte          `json:"bodyBase64,omitempty"`

	text string // for a body that is not JSON
}

func (b bodies) view(m *bus.Message) view {
	labelled := b.label(m)
	m = &labelled
	v := view{
		ID: m.ID, Name: m.Name, Key: m.Key(), Time: printable(m.Time()),
		CorrelationID: m.CorrelationID, ContentType: m.ContentType, Encoding: m.ContentEncoding, Headers: map[string]string{},
	}
	for name, value := range m.Headers {
		if text, ok := m.Headers.Text(name); ok {
			value = text
		}
		// The broker raises these at each look, so they say nothing of the message.
		if name != "x-delivery-count" && name != "x-acquired-count" {
			v.Headers[name] = fmt.Sprint(value)
		}
	}
	if v.Body, v.text = b.readable(m); v.Body == nil {
		v.BodyBase64 = m.Body
	}
	return v
}

func (v view) bodyText() string { return string(v.Body) + v.text }

func (v view) line() string {
	return fmt.Sprintf("%s  %s  %s  %s  %s", clock(v.Time), v.Key, v.Name, v.ID, v.bodyText())
}

// printable drops a time that JSON cannot hold.
func printable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 0 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

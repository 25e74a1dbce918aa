package live

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf8"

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
	Headers       map[string]string `json:"headers,omitempty"`
	// A body is in one of these two.
	Body       json.RawMessage `json:"body,omitempty"`
	BodyBase64 []byte          `json:"bodyBase64,omitempty"`
}

func viewOf(m *bus.Message) view {
	v := view{
		ID: m.ID, Name: m.Name, Key: m.Key(), Time: printable(m.Time()),
		CorrelationID: m.CorrelationID, ContentType: m.ContentType, Headers: map[string]string{},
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
	var compact bytes.Buffer
	if utf8.Valid(m.Body) && json.Compact(&compact, m.Body) == nil {
		v.Body = compact.Bytes()
	} else {
		v.BodyBase64 = m.Body
	}
	return v
}

func (v view) bodyText() string { return string(v.Body) + string(v.BodyBase64) }

func (v view) line() string {
	return fmt.Sprintf("%s  %s  %s  %s  %s", clock(v.Time), v.Key, v.Name, v.ID, v.bodyText())
}

// printable drops a time that JSON cannot hold, such as milliseconds sent as seconds.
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

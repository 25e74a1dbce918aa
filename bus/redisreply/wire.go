package redisreply

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
)

// namespace begins every channel and key. Channels ignore the database number,
// so only the name keeps two systems on one Redis apart.
type namespace string

func namespaceOf(s bus.Settings) namespace {
	return namespace("nijn:" + url.QueryEscape(s.Prefix) + ":" + url.QueryEscape(s.Exchange.Name) + ":")
}

func (n namespace) channel(id string) string { return string(n) + "reply:" + id }
func (n namespace) key(callID string) string { return string(n) + "result:" + callID }

// owns keeps a request from having us publish on some other program's channel.
func (n namespace) owns(channel string) bool {
	id, ok := strings.CutPrefix(channel, n.channel(""))
	return ok && uuid.Validate(id) == nil
}

// envelope is a reply in Redis. The names are those of the AMQP properties.
type envelope struct {
	Name            string      `json:"type"`
	ID              string      `json:"message_id"`
	CorrelationID   string      `json:"correlation_id"`
	Timestamp       time.Time   `json:"timestamp,omitzero"`
	ContentType     string      `json:"content_type"`
	ContentEncoding string      `json:"content_encoding,omitempty"`
	Headers         bus.Headers `json:"headers,omitempty"`
	Body            []byte      `json:"body"`
}

func encode(m *bus.Message) ([]byte, error) {
	return json.Marshal(envelope{m.Name, m.ID, m.CorrelationID, m.Timestamp, m.ContentType, m.ContentEncoding, m.Headers, m.Body})
}

func decode(payload string) (bus.Message, error) {
	var e envelope
	err := json.Unmarshal([]byte(payload), &e)
	return bus.Message{
		Name: e.Name, ID: e.ID, CorrelationID: e.CorrelationID, Timestamp: e.Timestamp,
		AppID:       codec.ReplyAppID, // only nijn answers over Redis
		ContentType: e.ContentType, ContentEncoding: e.ContentEncoding, Transient: true, Headers: e.Headers, Body: e.Body,
	}, err
}

// allText reports whether the headers, such as a trace's, come through JSON unchanged.
func allText(h bus.Headers) bool {
	for _, value := range h {
		if text, ok := value.(string); !ok || !utf8.ValidString(text) {
			return false
		}
	}
	return true
}

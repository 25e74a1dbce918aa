package bustest

import (
	"maps"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

var sentAt = time.Unix(1_700_000_000, 987_654_321)

// fullMessage sets every property but UserID, which a broker compares with the login.
func fullMessage(key string) bus.Message {
	return bus.Message{
		Exchange: events, RoutingKey: key,
		Name: "Name", ID: "id", CorrelationID: "correlation", ReplyTo: "reply-to",
		Timestamp: sentAt, Expiration: "600000", Transient: true,
		ContentType: "text/plain", ContentEncoding: "identity", AppID: "app", Priority: 3,
		Headers: bus.Headers{bus.HeaderTime: sentAt.UnixNano(), "kept": "yes", "dropped": "perhaps"},
		Body:    []byte("body \x00\xff"),
	}
}

// same checks that got is what the wire makes of want. Brokers and drivers may
// add headers of their own.
func (r *rig) same(got, want bus.Message) {
	r.t.Helper()
	got.Headers = maps.Clone(got.Headers)
	maps.DeleteFunc(got.Headers, func(name string, _ any) bool {
		_, wanted := want.Headers[name]
		return !wanted && added(name)
	})
	want.Timestamp = want.Timestamp.Truncate(time.Second)
	equal(r, "the message", plain(got), plain(want))
}

// own returns the headers that no broker or driver added.
func own(h bus.Headers) bus.Headers {
	h = maps.Clone(h)
	maps.DeleteFunc(h, func(name string, _ any) bool { return added(name) })
	return h
}

func added(header string) bool {
	return strings.HasPrefix(header, "x-") || strings.HasPrefix(header, "nijn-")
}

// plain removes the differences that mean nothing.
func plain(m bus.Message) bus.Message {
	m.Timestamp = m.Timestamp.UTC()
	if len(m.Headers) == 0 {
		m.Headers = nil
	}
	if len(m.Body) == 0 {
		m.Body = nil
	}
	return m
}

package bus

import (
	"maps"
	"math"
	"time"
)

// Message is a body with its address and its AMQP properties.
//
// Headers and Body may be shared between copies, so treat them as read-only.
type Message struct {
	// Exchange routes the message by RoutingKey. If it is empty, the message
	// goes straight to the queue that RoutingKey names.
	Exchange   string
	RoutingKey string

	// Name is the message's name on the wire, the AMQP property "type".
	Name          string
	ID            string
	CorrelationID string
	ReplyTo       string
	// Timestamp travels in whole seconds, and is as its sender wrote it. Read [Message.Time].
	Timestamp time.Time
	// Expiration is how long the message may wait in a queue, in decimal milliseconds.
	Expiration string
	// Transient lets the broker forget the message when it restarts.
	Transient bool

	ContentType     string
	ContentEncoding string
	AppID           string
	UserID          string
	Priority        uint8

	Headers Headers
	Body    []byte
}

// Time returns when the message was first published, or the zero time if its
// sender did not say. It also reads a Timestamp that was sent in milliseconds.
func (m *Message) Time() time.Time {
	if ns, ok := m.Headers.Int(HeaderTime); ok {
		return time.Unix(0, ns)
	}
	const fewestMilliseconds = 1e11 // 1973; as seconds, the year 5138
	switch n := m.Timestamp.Unix(); {
	case n <= 0, n > math.MaxInt64/int64(time.Millisecond):
		return time.Time{} // it is neither; a stream turns one in nanoseconds into any number
	case n >= fewestMilliseconds:
		return time.UnixMilli(n)
	}
	return m.Timestamp
}

// IsCall reports whether a caller waits for a reply to the message.
func (m *Message) IsCall() bool {
	return m.ReplyTo != "" || m.Headers[HeaderDeadline] != nil || m.Headers[HeaderWaitsUntil] != nil
}

// Key returns the routing key under which the message was first published.
// It differs from RoutingKey once the message has been moved between queues.
func (m *Message) Key() string { return m.first(HeaderRoutingKey, m.RoutingKey) }

// Origin returns the exchange to which the message was first published.
func (m *Message) Origin() string { return m.first(headerExchange, m.Exchange) }

func (m *Message) first(header, now string) string {
	if m.Exchange == "" {
		if then, ok := m.Headers.Text(header); ok {
			return then
		}
	}
	return now
}

// Forward returns a persistent copy of m, addressed to a queue, with the
// headers in add set; a nil value there removes that header.
//
// What would make the broker drop, refuse or reroute the copy is set aside in
// headers of ours. If nothing is to be added and those do not fit, the copy
// goes without them, so that any message can be stored.
func (m *Message) Forward(queue string, add Headers) (Message, error) {
	out := *m
	out.Exchange, out.RoutingKey = "", queue
	out.Expiration, out.UserID, out.Transient = "", "", false

	bare := make(Headers, len(m.Headers))
	for name, value := range m.Headers {
		if !brokerOwned(name) {
			bare[name] = value
		}
	}
	out.Headers = maps.Clone(bare)
	out.Headers[headerExchange], out.Headers[HeaderRoutingKey] = m.Origin(), m.Key()
	if m.Expiration != "" {
		out.Headers[headerExpiration] = m.Expiration
	}
	if m.UserID != "" {
		out.Headers[headerUserID] = m.UserID
	}
	if cc, ok := m.Headers["CC"]; ok {
		out.Headers[headerCC] = cc
	}
	// Only the sender's counts. After a move, x-death tells of our own delay queues.
	if death, ok := m.Headers["x-death"]; ok && m.Headers[HeaderRoutingKey] == nil {
		out.Headers[headerDeath] = death
	}
	for name, value := range add {
		if value == nil {
			delete(out.Headers, name)
		} else {
			out.Headers[name] = value
		}
	}

	if len(add) > 0 {
		return out, out.Headers.check(maxForwardedHeaders)
	}
	if out.Headers.check(out.roomInFrame()) != nil {
		out.Headers = bare
	}
	return out, nil
}

// brokerOwned reports whether the broker acts on a header when it is
// published: it routes by CC, and drops what x-death shows to be a cycle.
func brokerOwned(header string) bool {
	switch header {
	case "CC", "BCC", "x-death", "x-delivery-count", "x-acquired-count", "x-stream-offset",
		"x-first-death-exchange", "x-first-death-queue", "x-first-death-reason",
		"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason":
		return true
	}
	return false
}

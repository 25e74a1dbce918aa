package minornijn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
)

// nobody is the reply address of what goes straight to a queue and wants no
// answer. That queue may be a C# command queue, whose consumer would stop for
// ever at a message with no address. The broker drops a reply to this one.
const nobody = "nijn.no-reply"

// outgoing returns an event, task or command as C# expects it.
func (p *profile) outgoing(m bus.Message) (bus.Message, error) {
	if m.Exchange == p.settings.Exchange.Name && stallsMatcher(m.RoutingKey) {
		return m, fmt.Errorf("%w: the key %q could stall a Minor.Nijn listener, whose matcher takes exponential time over it; "+
			"write its words with only a-z, A-Z, 0-9 and _", bus.ErrLimit, m.RoutingKey)
	}
	if err := p.checkReplay(&m); err != nil {
		return m, err
	}
	if m.CorrelationID = cmp.Or(m.CorrelationID, m.ID); m.CorrelationID == "" {
		m.CorrelationID = uuid.NewString()
	}
	at := sentAt(&m)
	m.Timestamp, m.Headers = inMilliseconds(at), signed(m.Headers)
	if m.ContentType != codec.ContentTypeProtobuf { // whose bytes can happen to be JSON
		m.Body = withMembers(m.Body, m.Key(), at.UnixMilli(), m.CorrelationID)
	}
	return m, nil
}

// incoming returns m as the host expects it. What m shares is left untouched.
func incoming(m bus.Message) bus.Message {
	if m.ReplyTo == nobody {
		m.ReplyTo = ""
	}
	stamp := m.Timestamp
	m.Timestamp = realTime(stamp)
	// With an id as well, the header would pass the message off as nijn's own.
	if _, exact := m.Headers.Int(bus.HeaderTime); !exact && m.ID == "" && !m.Timestamp.IsZero() && !m.Timestamp.Equal(stamp) {
		headers := bus.Headers{}
		maps.Copy(headers, m.Headers)
		headers[bus.HeaderTime] = m.Timestamp.UnixNano()
		m.Headers = headers
	}
	return m
}

func sentAt(m *bus.Message) time.Time {
	if at := realTime(m.Time()); !at.IsZero() {
		return at
	}
	return time.Now() // C# takes a missing stamp for 1970, and may filter it out
}

// inMilliseconds returns the time whose seconds, which AMQP carries, are t's milliseconds.
func inMilliseconds(t time.Time) time.Time { return time.Unix(t.UnixMilli(), 0) }

// realTime undoes inMilliseconds. It keeps a stamp in seconds, as other senders
// write it, and returns the zero time for one that can be neither.
func realTime(stamp time.Time) time.Time {
	return (&bus.Message{Timestamp: stamp}).Time()
}

// stallsMatcher reports whether a # in C# would fail on key, and be slow about
// it. The time doubles with each letter before the point of failure: 24 take a
// second, so 16 take milliseconds.
func stallsMatcher(key string) bool {
	const mostLetters = 16
	letters, previous := 0, '.'
	for _, r := range key + "." {
		isLetter := r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
		fails := r > unicode.MaxASCII || r == '.' && previous == '.' || r != '.' && !isLetter
		if fails && letters > mostLetters {
			return true
		}
		if isLetter {
			letters++
		}
		previous = r
	}
	return false
}

// signed returns h with no unsigned integer at any depth. The C# client drops
// its connection on reading one.
func signed(h bus.Headers) bus.Headers {
	changes := signedChanges(h)
	if changes == nil {
		return h
	}
	h = maps.Clone(h)
	maps.Copy(h, changes)
	return h
}

// signedChanges returns the headers that signed replaces, or nil.
func signedChanges(h bus.Headers) bus.Headers {
	var changes bus.Headers
	for name, value := range h {
		if hasUnsigned(value, 0) {
			if changes == nil {
				changes = bus.Headers{}
			}
			changes[name] = widen(value, 0)
		}
	}
	return changes
}

// maxNesting ends the walk of headers that contain themselves. The driver refuses them.
const maxNesting = 32

func hasUnsigned(value any, depth int) bool {
	inside := func(item any) bool { return depth < maxNesting && hasUnsigned(item, depth+1) }
	switch v := value.(type) {
	case uint8, uint16, uint32:
		return true
	case []any:
		return slices.ContainsFunc(v, inside)
	case bus.Headers:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), inside)
	}
	return false
}

func widen(value any, depth int) any {
	if depth > maxNesting {
		return value
	}
	switch v := value.(type) {
	case uint8:
		return int64(v)
	case uint16:
		return int64(v)
	case uint32:
		return int64(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = widen(item, depth+1)
		}
		return items
	case bus.Headers:
		table := make(bus.Headers, len(v))
		for name, item := range v {
			table[name] = widen(item, depth+1)
		}
		return table
	}
	return value
}

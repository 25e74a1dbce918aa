package testbus

import (
	"bytes"
	"time"

	"github.com/nijn/nijn/bus"
)

// overWire returns m as AMQP would deliver it, sharing no memory with m.
// Every message is copied on its way in and on its way out, so the broker's own
// copy never changes and its queues can share it.
func overWire(m *bus.Message) bus.Message {
	out := *m
	out.Body = bytes.Clone(m.Body)
	out.Headers = nil
	if len(m.Headers) > 0 {
		out.Headers = wireHeaders(m.Headers)
	}
	if !m.Timestamp.IsZero() {
		out.Timestamp = time.Unix(m.Timestamp.Unix(), 0)
	}
	return out
}

// write returns the broker's copy of a message that b sends.
func (b *Bus) write(m *bus.Message) *bus.Message {
	out := overWire(m)
	b.names.Qualify(&out)
	return &out
}

// read returns b's copy of a message on the broker.
func (b *Bus) read(m *bus.Message) bus.Message {
	out := overWire(m)
	b.names.Localize(&out)
	return out
}

func wireHeaders(h bus.Headers) bus.Headers {
	out := make(bus.Headers, len(h))
	for name, value := range h {
		out[name] = wireValue(value)
	}
	return out
}

func wireValue(value any) any {
	switch v := value.(type) {
	case int:
		return int64(v)
	case time.Time:
		return time.Unix(v.Unix(), 0)
	case []byte:
		return bytes.Clone(v)
	case bus.Headers:
		return wireHeaders(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = wireValue(item)
		}
		return out
	}
	return value
}

package bus

import (
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// MaxName is the most bytes in an AMQP name, key, id or header name.
const MaxName = 255

const (
	// Properties and headers share one frame of 128 KiB. A new message may
	// fill half, which leaves room for what retries and parking add. A moved
	// one leaves room for the other properties and the broker's x-death.
	frameSize           = 128 << 10
	maxHeaders          = 64 << 10
	maxForwardedHeaders = 120 << 10

	// The AMQP client drops its connection on reading more than 32 levels or
	// 8,192 entries.
	maxHeaderDepth   = 30
	maxHeaderEntries = 8000

	// The broker refuses a longer expiration.
	maxExpiration = 10 * 365 * 24 * time.Hour
)

// Check returns an error matching [ErrLimit] if m cannot go on the wire.
// Sent anyway, such a message would close a connection that others share.
func (m *Message) Check(maxBody int) error {
	if len(m.Body) > maxBody {
		return overLimit("the body has %d bytes and the limit is %d; send less, or raise NIJN_MAX_BODY and the broker's max_message_size",
			len(m.Body), maxBody)
	}
	for _, f := range [...]struct{ what, value string }{
		{"exchange name", m.Exchange}, {"routing key", m.RoutingKey}, {"name", m.Name},
		{"id", m.ID}, {"correlation id", m.CorrelationID}, {"reply address", m.ReplyTo},
		{"content type", m.ContentType}, {"content encoding", m.ContentEncoding},
		{"app id", m.AppID}, {"user id", m.UserID}, {"expiration", m.Expiration},
	} {
		if err := checkName(f.what, f.value); err != nil {
			return err
		}
	}
	if m.Expiration != "" {
		if ms, err := strconv.ParseUint(m.Expiration, 10, 63); err != nil || int64(ms) > maxExpiration.Milliseconds() {
			return overLimit("the expiration is %q; write whole milliseconds, up to ten years", m.Expiration)
		}
	}
	for _, name := range [...]string{"CC", "BCC"} {
		keys, present := m.Headers[name]
		if _, isList := keys.([]any); present && !isList {
			return overLimit("header %q holds a %T, but the broker routes by it; use a []any of routing keys, or another name", name, keys)
		}
	}
	return m.Headers.check(maxHeaders)
}

// PropertiesSize is how many bytes m takes in the one AMQP frame that holds all
// of it but its address and body. It is for a message that AMQP can carry.
func (m *Message) PropertiesSize() int {
	size := 15 // the class, the body's size, the flags and the delivery mode
	for _, text := range [...]string{m.Name, m.ID, m.CorrelationID, m.ReplyTo, m.ContentType, m.ContentEncoding, m.AppID, m.UserID, m.Expiration} {
		if text != "" {
			size += 1 + len(text)
		}
	}
	if m.Priority > 0 {
		size++
	}
	if !m.Timestamp.IsZero() {
		size += 8
	}
	if len(m.Headers) > 0 {
		size += sizeOf(m.Headers) - 1 // this table has no kind
	}
	return size
}

// sizeOf is the bytes that a header's value takes on the wire, with its kind.
func sizeOf(value any) int {
	size := 5
	switch v := value.(type) {
	case nil:
		return 1
	case bool, int8, uint8:
		return 2
	case int16, uint16:
		return 3
	case Decimal:
		return 6
	case int, int64, float64, time.Time:
		return 9
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case Headers:
		for name, item := range v {
			size += 1 + len(name) + sizeOf(item)
		}
	case []any:
		for _, item := range v {
			size += sizeOf(item)
		}
	}
	return size
}

// roomInFrame is the most that the headers of a moved message can take. What it
// leaves is for the framing, and the counts that a broker adds on delivery.
func (m *Message) roomInFrame() int {
	return frameSize - 512 - len(m.Name) - len(m.ID) - len(m.CorrelationID) - len(m.ReplyTo) -
		len(m.ContentType) - len(m.ContentEncoding) - len(m.AppID)
}

// Check returns an error matching [ErrLimit] if a name in t is too long, or is not UTF-8.
func (t Topology) Check() error {
	for _, e := range t.Exchanges {
		if err := checkDeclared("exchange name", e.Name); err != nil {
			return err
		}
	}
	for _, q := range t.Queues {
		if err := checkDeclared("queue name", q.Name); err != nil {
			return err
		}
		for _, b := range q.Bindings {
			if err := checkDeclared("exchange name", b.Exchange); err != nil {
				return err
			}
			if err := checkDeclared("pattern", b.Pattern); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkDeclared is stricter than checkName: the broker lets any bytes through
// in a message, but closes the connection over them in a declaration.
func checkDeclared(what, name string) error {
	if !utf8.ValidString(name) {
		return overLimit("the %s %.40q is not valid UTF-8; write it as text", what, name)
	}
	return checkName(what, name)
}

func checkName(what, name string) error {
	if len(name) > MaxName {
		return overLimit("the %s %.40q… has %d bytes; shorten it to %d", what, name, len(name), MaxName)
	}
	return nil
}

func (h Headers) check(maxSize int) error {
	room := headerRoom{bytes: maxSize, limit: maxSize}
	return room.table(h, 0)
}

// headerRoom counts down the bytes that headers take on the wire.
type headerRoom struct{ bytes, limit int }

func (r *headerRoom) table(h Headers, depth int) error {
	if err := checkNesting(len(h), depth); err != nil {
		return err
	}
	for name, value := range h {
		if err := checkName("header name", name); err != nil {
			return err
		}
		r.bytes -= 1 + len(name)
		if err := r.value(name, value, depth); err != nil {
			return err
		}
	}
	return nil
}

func (r *headerRoom) value(name string, value any, depth int) error {
	switch v := value.(type) {
	case nil, bool, int8, uint8, int16, uint16, int32, uint32, Decimal, int, int64, time.Time, string, []byte:
		r.bytes -= sizeOf(value)
	case float32:
		return r.value(name, float64(v), depth)
	case float64:
		// The broker cannot read these, and closes the connection.
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return overLimit("header %q holds %v, which RabbitMQ cannot carry; use a finite number or a string", name, v)
		}
		r.bytes -= 9
	case Headers:
		r.bytes -= 5
		if err := r.table(v, depth+1); err != nil {
			return err
		}
	case []any:
		r.bytes -= 5
		if err := checkNesting(len(v), depth+1); err != nil {
			return err
		}
		for _, item := range v {
			if err := r.value(name, item, depth+1); err != nil {
				return err
			}
		}
	default:
		return overLimit("header %q holds a %T, which AMQP cannot carry; use a string, int64, float64, bool, []byte or time.Time", name, value)
	}
	if r.bytes < 0 {
		return overLimit("the headers take more than %d bytes; put large values in the body", r.limit)
	}
	return nil
}

func checkNesting(entries, depth int) error {
	if depth > maxHeaderDepth || entries > maxHeaderEntries {
		return overLimit("the headers nest deeper than %d levels or have more than %d entries; put such values in the body",
			maxHeaderDepth, maxHeaderEntries)
	}
	return nil
}

func overLimit(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

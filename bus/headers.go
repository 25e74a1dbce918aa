package bus

// The headers that nijn writes.
const (
	HeaderTime        = "nijn-time"        // when it was published, in Unix nanoseconds
	HeaderDeadline    = "nijn-deadline"    // when a command's caller gives up, in Unix nanoseconds
	HeaderWaitsUntil  = "nijn-waits-until" // the same, for a command that runs all the same
	HeaderReplyVia    = "nijn-reply-via"   // a second way back to the caller; the reply repeats it
	HeaderCorrelation = "nijn-correlation" // the correlation id that a command inherited
	HeaderRoutingKey  = "nijn-routing-key" // the first routing key of a message that was moved
	HeaderQueue       = "nijn-queue"       // the queue on which it failed
	HeaderAttempts    = "nijn-attempts"    // how often it has failed there
	HeaderHandled     = "nijn-handled"     // the handlers that need not run again, with commas
	HeaderReplayed    = "nijn-replayed"    // it first came from a stream's history
	HeaderRevived     = "nijn-revived"     // it has been parked, and an operator sent it back
	HeaderNotBefore   = "nijn-not-before"  // when it may run, after it was put off, in Unix nanoseconds
	HeaderPutOffAt    = "nijn-put-off-at"  // when it was last moved to wait for that, in Unix nanoseconds
	HeaderError       = "nijn-error"       // why it was parked
	HeaderParkedAt    = "nijn-parked-at"   // when it was parked, in Unix nanoseconds

	// HeaderFailingSince is when its first failed attempt behind a breaker began, in Unix nanoseconds.
	HeaderFailingSince = "nijn-failing-since"

	headerExchange   = "nijn-exchange"
	headerExpiration = "nijn-expiration"
	headerUserID     = "nijn-user-id"
	headerDeath      = "nijn-death"
	headerCC         = "nijn-cc"
)

// Headers are a message's AMQP headers. A value is nil, a bool, a string,
// []byte, time.Time, a float, a signed integer, uint8, uint16, uint32,
// [Decimal], or a []any or Headers of those. An int arrives as an int64, and a
// time loses its fraction of a second.
type Headers map[string]any

// Decimal is the AMQP number Value × 10^-Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// Int returns a header that holds an integer of any width.
func (h Headers) Int(name string) (int64, bool) {
	switch v := h[name].(type) {
	case int64:
		return v, true
	case int:
		return int64(v), true
	case int32:
		return int64(v), true
	case int16:
		return int64(v), true
	case int8:
		return int64(v), true
	case uint32:
		return int64(v), true
	case uint16:
		return int64(v), true
	case uint8:
		return int64(v), true
	}
	return 0, false
}

// Text returns a header that holds a string or bytes.
func (h Headers) Text(name string) (string, bool) {
	switch v := h[name].(type) {
	case string:
		return v, true
	case []byte:
		return string(v), true
	}
	return "", false
}

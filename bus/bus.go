// Package bus is the contract between nijn and its drivers.
//
// Services meet only [Message], in raw handlers and tests. A driver
// implements [Bus] and proves it with package bustest.
//
// A driver moves bytes and keeps them safe. It knows no Go types, picks no
// retry delay and runs no handler: the host does that, the same way on every
// driver.
package bus

import (
	"context"
	"time"
)

// Bus is a message broker as nijn sees it. Every method is safe for
// concurrent use, and returns soon after its context ends.
//
// A driver mends lost connections itself. A method called during an outage
// waits for the broker, and fails with [ErrUnavailable] if it runs out of time.
type Bus interface {
	// Settings returns the bus's settings, with defaults filled in.
	Settings() Settings

	// Connect returns once the bus can publish and its exchange exists.
	// The other methods connect by themselves; this one fails early.
	Connect(ctx context.Context) error

	// Declare creates whatever is missing from t. Something that exists with
	// other arguments is left as it is, and gives a [*ConflictError].
	Declare(ctx context.Context, t Topology) error

	// Publish returns nil once every message is stored in every queue that it
	// routes to. Nothing is sent unless all of them pass [Message.Check].
	// If the only fault is that some reached no queue, the error is an
	// [*UnroutedError]. With no deadline, Settings.PublishTimeout applies.
	// The driver keeps no reference to msgs after it returns.
	Publish(ctx context.Context, msgs ...Message) error

	// Call sends request, with a ReplyTo of the driver's choosing, and waits
	// for the reply that has its CorrelationID, which the caller makes unique.
	// A request that reaches no queue fails at once with [ErrNoRoute]. A
	// reply that comes after ctx has ended is dropped.
	//
	// A request that is not Transient is stored as Publish would store it. If
	// the call then ends with no reply, its error also matches [ErrPending].
	Call(ctx context.Context, request Message) (Message, error)

	// Reply sends reply to the address in a request's ReplyTo, at most once.
	// It is no error if the caller has gone.
	Reply(ctx context.Context, replyTo string, reply Message) error

	// Consume declares s.Topology and returns once messages can flow. The
	// context bounds only that wait: the consumer lives until it is closed.
	Consume(ctx context.Context, s Subscription) (Consumer, error)

	// Compact adds entry to an ordered quorum queue that nobody consumes, and then
	// replaces all of that queue's entries with what merge makes of them. Callers
	// have the queue to themselves, one after another. After an error, the entry
	// may have been added or not. An entry may come to merge more than once.
	//
	// With a nil merge it only adds the entry, and does so even while the broker
	// blocks publishers. That is for a process that is stopping.
	Compact(ctx context.Context, queue string, entry []byte, merge func(entries [][]byte) []byte) error

	// Health is nil only while the bus can publish.
	Health() error

	// Reconnects counts the connections that were made again after a loss.
	Reconnects() int64

	// Close ends the bus's consumers and waiting calls. Later calls fail with
	// [ErrClosed]. Closing twice is harmless.
	Close() error
}

// Settings are what every user of one bus has to agree on.
type Settings struct {
	// Exchange is where events go. The default is the topic exchange "nijn".
	Exchange Exchange
	// CommandTimeout bounds a call that has no other deadline. The default is 5 s.
	CommandTimeout time.Duration
	// PublishTimeout bounds a Publish that has no deadline. The default is 30 s.
	PublishTimeout time.Duration
	// MaxBody is the largest body that may be sent, or that one may expand to, in bytes. The default is 16 MiB.
	MaxBody int

	// Prefix keeps services apart on one broker. The driver puts it, and a dot,
	// before every exchange and queue name, uses nothing that lacks it, and
	// takes it off what it delivers. No code above the driver sees it.
	Prefix string
	// TemporaryExpiry is how long a temporary queue outlives its last consumer. The default is 60 s.
	TemporaryExpiry time.Duration

	// Codec, if set, writes and reads bodies in place of plain JSON. A driver only carries it.
	Codec Codec
	// Clock is the system's by default. A driver carries it, or gives its own.
	Clock Clock
	// Routes are for publishers. A driver only carries them.
	Routes []Route
}

// Codec turns values into bodies and back. See also [LabelledCodec].
type Codec interface {
	Marshal(v any) ([]byte, error)
	Unmarshal(body []byte, v any) error
}

// LabelledCodec is a Codec that names its content type. It reads the bodies of
// that type, or all JSON if that is a JSON type. A Codec that names none gets every body as it came.
type LabelledCodec interface {
	Codec
	ContentType() string
}

// Route sends one type of message somewhere other than its tags say. Empty fields change nothing.
type Route struct {
	// Message is the type's name on the wire, or its Go name, with or without the package's.
	Message string

	Name     string // to send it under
	Queue    string
	Exchange string
	Topic    string // the key on that exchange
	Timeout  time.Duration
}

// WithDefaults returns s with each zero field set to its default.
func (s Settings) WithDefaults() Settings {
	if s.Exchange.Name == "" {
		s.Exchange.Name = "nijn"
	}
	if s.Exchange.Kind == "" {
		s.Exchange.Kind = Topic
	}
	if s.CommandTimeout == 0 {
		s.CommandTimeout = 5 * time.Second
	}
	if s.PublishTimeout == 0 {
		s.PublishTimeout = 30 * time.Second
	}
	if s.TemporaryExpiry == 0 {
		s.TemporaryExpiry = time.Minute
	}
	if s.MaxBody == 0 {
		s.MaxBody = 16 << 20
	}
	if s.Clock == nil {
		s.Clock = systemClock{}
	}
	return s
}

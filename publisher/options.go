package publisher

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

// Option changes the copy that [Publisher.With] makes. It beats a message's
// tags. If its argument is bad, every call on that copy says so.
type Option func(*Publisher)

// Topic publishes events under this routing key.
func Topic(key string) Option {
	return func(p *Publisher) {
		if err := topic.CheckKey(key); err != nil {
			p.err = fmt.Errorf("publisher.Topic: %w", err)
		}
		p.topic = key
	}
}

// Exchange sends through this exchange, which has to exist. The key of a task
// or command is then its [Topic] option, or else its queue's name.
func Exchange(name string) Option {
	return func(p *Publisher) {
		if name == "" {
			p.err = errors.New("publisher.Exchange: the name is empty; to reach one queue, use publisher.Queue")
		}
		p.exchange, p.queue = name, ""
	}
}

// Queue sends to this queue and no other. If it does not exist, the error is [ErrNoRoute].
func Queue(name string) Option {
	return func(p *Publisher) {
		if name == "" {
			p.err = errors.New("publisher.Queue: the name is empty")
		}
		p.queue = name
	}
}

// Timeout ends each call after d, or at its context's deadline if that is earlier.
func Timeout(d time.Duration) Option {
	return func(p *Publisher) {
		if d <= 0 {
			p.err = fmt.Errorf("publisher.Timeout: %v is no time to wait; give a duration above zero", d)
		}
		p.timeout = d
	}
}

// HeaderValue is what a header can hold.
type HeaderValue interface {
	string | []byte | bool | int | int32 | int64 | float64 | time.Time
}

// Header adds a header to each message. Names that begin with "nijn-" are
// nijn's own, and the broker routes by CC and BCC, so those are refused.
func Header[V HeaderValue](name string, value V) Option {
	return func(p *Publisher) {
		if name == "" || name == "CC" || name == "BCC" || strings.HasPrefix(strings.ToLower(name), "nijn-") {
			p.err = fmt.Errorf("publisher.Header: the name %q is empty or reserved; choose another", name)
		}
		headers := make(bus.Headers, len(p.headers)+1)
		maps.Copy(headers, p.headers)
		headers[name] = value
		p.headers = headers
	}
}

// CorrelationID ties messages to a conversation that began elsewhere, such as an HTTP request.
func CorrelationID(id string) Option {
	return func(p *Publisher) {
		if len(id) > bus.MaxName {
			p.err = fmt.Errorf("publisher.CorrelationID: the id has %d bytes; shorten it to %d", len(id), bus.MaxName)
		}
		p.correlationID = id
	}
}

// Logger sets where the publisher reports events that reach no queue. The
// default is the host's logger, or slog.Default().
func Logger(log *slog.Logger) Option {
	return func(p *Publisher) {
		if log != nil {
			p.log = log
		}
	}
}

// ExcludeExceptions makes errors whose names begin with one of the prefixes come back as their text alone.
func ExcludeExceptions(namePrefixes ...string) Option {
	return func(p *Publisher) { p.errors.Exclude = slices.Concat(p.errors.Exclude, namePrefixes) }
}

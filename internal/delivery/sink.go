package delivery

import (
	"context"
	"reflect"

	"github.com/nijn/nijn/bus"
)

// Sink is a transaction, which takes what Publish would give to one bus.
type Sink struct {
	// Store gets the messages after all middleware. isTask tells a task, which has to reach a queue, from an event.
	Store func(ctx context.Context, msgs []bus.Message, isTask func(index int) bool) error
	// Schedule gets those that are to wait.
	Schedule Schedule
	// Holder identifies the transaction of an inbox handler, and is empty for any other.
	Holder string
	// SmallPool says that a command which the handler calls may find no connection left.
	SmallPool bool
	// Calling is told of each of its calls that go through the broker. queue is empty unless that is its own host's.
	Calling func(queue string) (ended func())
}

// A call from within an inbox handler's transaction has HeaderHolder, so that
// the command does not wait for that very transaction's connection. Its value is
// the [Sink.Holder], behind OwnService if the caller's host also serves the command.
const (
	HeaderHolder = "nijn-holder"
	OwnService   = "own:"
)

// sinkKey finds the innermost sink, which links to those further out.
type sinkKey struct{}

type boundSink struct {
	*Sink
	bus   any
	outer *boundSink
}

// identity is the same for a bus and for the wrappers round it that have an Unwrap method.
func identity(b bus.Bus) any {
	if wrapper, ok := b.(interface{ Unwrap() bus.Bus }); ok {
		return identity(wrapper.Unwrap())
	}
	if v := reflect.ValueOf(b); !v.Comparable() {
		return v.Type()
	}
	return b
}

// WithSink diverts what is published on b under the context that it returns.
func WithSink(ctx context.Context, b bus.Bus, s *Sink) context.Context {
	outer, _ := ctx.Value(sinkKey{}).(*boundSink)
	return context.WithValue(ctx, sinkKey{}, &boundSink{s, identity(b), outer})
}

// SinkFor returns the sink that was set last for b, or nil.
func SinkFor(ctx context.Context, b bus.Bus) *Sink {
	for s, _ := ctx.Value(sinkKey{}).(*boundSink); s != nil; s = s.outer {
		if s.bus == identity(b) {
			return s.Sink
		}
	}
	return nil
}

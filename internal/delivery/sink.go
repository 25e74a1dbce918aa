package delivery

import (
	"context"

	"github.com/nijn/nijn/bus"
)

// Sink takes what Publish would give to the bus, after all middleware.
// isTask tells a task, which has to reach a queue, from an event.
type Sink func(ctx context.Context, msgs []bus.Message, isTask func(index int) bool) error

type sinkKey struct{}

// WithSink diverts what is published under the context that it returns.
func WithSink(ctx context.Context, s Sink) context.Context {
	return context.WithValue(ctx, sinkKey{}, s)
}

// SinkFrom returns the sink that was set last, or nil.
func SinkFrom(ctx context.Context) Sink {
	s, _ := ctx.Value(sinkKey{}).(Sink)
	return s
}

package delivery

import (
	"context"
	"time"
)

// Outbox is a host's outbox, as the test bus sees it.
type Outbox struct {
	// Running ends when the host has stopped.
	Running context.Context
	// Flush returns once no row is waiting, and all that is due by the bus's clock has left.
	// With retry, the failed rows get another attempt too.
	Flush func(ctx context.Context, retry bool) error
	// Next returns when the first scheduled message or tick is due, or zero if there is none.
	Next func(ctx context.Context) (time.Time, error)
}

type outboxKey struct{}

// WithOutbox is for the context of [bus.Bus.Connect], which reaches a test bus through any wrapper.
func WithOutbox(ctx context.Context, o *Outbox) context.Context {
	return context.WithValue(ctx, outboxKey{}, o)
}

// OutboxFrom returns what was given to WithOutbox, or nil.
func OutboxFrom(ctx context.Context) *Outbox {
	o, _ := ctx.Value(outboxKey{}).(*Outbox)
	return o
}

package deliverytest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// handler is what an instance does with an item.
type handler func(context.Context, item) error

var errBroken = errors.New("it is broken")

func succeed(context.Context, item) error { return nil }

func fail(context.Context, item) error { return errBroken }

// hang runs until it is cancelled.
func hang(ctx context.Context, _ item) error {
	<-ctx.Done()
	return ctx.Err()
}

// take works for d, unless it is cancelled.
func take(d time.Duration) handler {
	return func(ctx context.Context, _ item) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}

// only gives the item numbered n to h. The others succeed.
func only(n int, h handler) handler {
	return func(ctx context.Context, it item) error {
		if it.N != n {
			return nil
		}
		return h(ctx, it)
	}
}

// after lets n runs succeed, and gives the later ones to h.
func after(n int, h handler) handler {
	var runs atomic.Int64
	return func(ctx context.Context, it item) error {
		if runs.Add(1) <= int64(n) {
			return nil
		}
		return h(ctx, it)
	}
}

// gate holds handlers up until it is opened, or its test ends.
type gate struct {
	opened context.Context
	open   context.CancelFunc
}

func (r *rig) newGate() gate {
	opened, open := context.WithCancel(r.t.Context())
	return gate{opened, open}
}

// wait is a handler that succeeds once the gate is open, unless it is cancelled.
func (g gate) wait(ctx context.Context, _ item) error {
	select {
	case <-g.opened.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}

// untilOpen gives items to h while the gate is shut. After that they succeed.
func (g gate) untilOpen(h handler) handler {
	return func(ctx context.Context, it item) error {
		if g.opened.Err() != nil {
			return nil
		}
		return h(ctx, it)
	}
}

// opensWithin returns as soon as the gate opens, which polling would not.
func (g gate) opensWithin(d time.Duration) bool { return take(d)(g.opened, item{}) != nil }

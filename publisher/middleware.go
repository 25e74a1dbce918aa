package publisher

import (
	"context"
	"slices"

	"github.com/nijn/nijn/bus"
)

// Middleware runs around each Publish and Send. It may change the encoded
// messages in place, headers too, before it calls next. For a command there is
// one message, and next returns once the reply is in, with the handler's error.
type Middleware func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error

// Use adds middleware. The first is the outermost.
func Use(middleware ...Middleware) Option {
	return func(p *Publisher) { p.middleware = slices.Concat(p.middleware, middleware) }
}

func through(ctx context.Context, chain []Middleware, msgs []bus.Message, last func(context.Context) error) error {
	if len(chain) == 0 {
		return last(ctx)
	}
	return chain[0](ctx, msgs, func(ctx context.Context) error { return through(ctx, chain[1:], msgs, last) })
}

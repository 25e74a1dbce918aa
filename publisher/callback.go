package publisher

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/nijn/nijn/bus"
)

// maxCallbacks bounds the memory that unanswered calls can take.
const maxCallbacks = 100_000

// SendFunc is [Send] without the wait. It calls done once, on another
// goroutine, with what Send would return. If it returns an error, nothing was
// sent and done is not called.
//
// The call keeps the context's values and deadline but outlives its
// cancellation, so it can be made from a handler that is about to return. The
// callback lives only in this process; a host's Close waits for it.
func SendFunc[R any](ctx context.Context, p *Publisher, c Command[R], done func(R, error)) error {
	var r request
	if err := p.prepare(ctx, &r, c); err != nil {
		return err
	}
	if done == nil {
		return fmt.Errorf("send %s: the callback is nil", r.Name)
	}
	if !p.callbacks.add() {
		return fmt.Errorf("send %s: %w: %d callbacks are waiting; send more slowly", r.Name, bus.ErrLimit, maxCallbacks)
	}
	go func() {
		defer p.callbacks.remove()
		defer func() {
			if v := recover(); v != nil {
				p.log.ErrorContext(ctx, "callback panicked", "message", r.Name, "id", r.ID, "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
			}
		}()
		done(exchange[R](context.WithoutCancel(ctx), p, &r))
	}()
	return nil
}

// Flush returns once every callback given to [SendFunc], on p or a copy, has returned.
func (p *Publisher) Flush(ctx context.Context) error {
	c := p.callbacks
	c.mu.Lock()
	waiting, none := c.waiting, c.none
	c.mu.Unlock()
	if waiting == 0 {
		return nil
	}
	select {
	case <-none:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("callbacks of SendFunc have not returned: %w", ctx.Err())
	}
}

type callbacks struct {
	mu      sync.Mutex
	waiting int
	none    chan struct{} // closed when waiting falls to 0
}

func (c *callbacks) add() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.waiting {
	case maxCallbacks:
		return false
	case 0:
		c.none = make(chan struct{})
	}
	c.waiting++
	return true
}

func (c *callbacks) remove() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting--; c.waiting == 0 {
		close(c.none)
	}
}

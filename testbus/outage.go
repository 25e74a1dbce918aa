package testbus

import (
	"context"
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

var errDown = fmt.Errorf("%w: the test bus is down until Up is called", bus.ErrUnavailable)

// Down starts an outage, which lasts until [Bus.Up]. Queues keep their messages,
// but a temporary queue expires as if it had no consumer.
//
// Health fails, for the bus and its consumers. Waiting calls end at once with
// [bus.ErrUnknownOutcome]. Unsettled deliveries are taken back, so settling them
// does nothing. Whatever needs the broker waits for Up, and fails with
// [bus.ErrUnavailable] at its deadline or, with none, after PublishTimeout.
// [Bus.Wait] fails at once with the same error.
//
// [Bus.Dispatch] and [Queue.Enqueue] still work; their messages arrive after Up.
func (b *Bus) Down() {
	br := b.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	br.down = true
	for _, q := range br.queues {
		lenders := map[*consumer]bool{}
		for l := range q.unsettled {
			lenders[l.consumer] = true
		}
		for c := range lenders {
			c.giveBack(errDown, nil)
		}
		q.renewLease()
	}
	for address := range br.calls {
		br.abort(address, fmt.Errorf("%w: the test bus went down before the reply came", bus.ErrUnknownOutcome))
	}
	br.wake()
}

// Up ends the outage, if there is one. What was taken back is delivered again.
func (b *Bus) Up() {
	br := b.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	br.down = false
	for _, c := range br.orphans {
		c.remake()
	}
	br.orphans = nil
	for _, q := range br.queues {
		q.renewLease()
		q.feed()
	}
	br.wake()
}

// rideOut returns once the outage, the bus or the caller's time has ended.
// It is called with the broker locked.
func (b *Bus) rideOut(ctx context.Context) error {
	br := b.broker
	ctx, cancel := wait.Bounded(ctx, b.settings.PublishTimeout)
	defer cancel()
	br.stalled++
	defer br.wake()
	defer func() { br.stalled-- }()
	for br.down && !b.closed {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%w: %w", errDown, err)
		}
		br.awaitChange(ctx)
	}
	return nil
}

package testbus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/wait"
)

// hostOutbox is the outbox of a host on this broker.
type hostOutbox struct {
	*delivery.Outbox
	where string // as in fault
}

// askOutboxes unlocks the broker while it calls ask for each running outbox under b's prefix.
func (b *Bus) askOutboxes(ask func(*delivery.Outbox) error) error {
	br := b.broker
	br.outboxes = slices.DeleteFunc(br.outboxes, func(o hostOutbox) bool { return o.Running.Err() != nil })
	for _, o := range slices.Clone(br.outboxes) {
		if _, own := b.names.Logical(o.where); !own {
			continue
		}
		br.mu.Unlock()
		err := ask(o.Outbox)
		if br.mu.Lock(); err != nil && !br.down && o.Running.Err() == nil {
			return fmt.Errorf("testbus: %w", err)
		}
	}
	return nil
}

// flushOutboxes empties them, and reports whether anything has been sent meanwhile, by them or by anyone.
func (b *Bus) flushOutboxes(ctx context.Context, retry bool) (sent bool, err error) {
	before := len(b.broker.published)
	err = b.askOutboxes(func(o *delivery.Outbox) error { return o.Flush(ctx, retry) })
	return len(b.broker.published) > before, err
}

// nextScheduled returns when the first message or tick is due in any of them, or zero.
func (b *Bus) nextScheduled(ctx context.Context) (first time.Time, err error) {
	err = b.askOutboxes(func(o *delivery.Outbox) error {
		next, err := o.Next(ctx)
		first = wait.Earlier(first, next)
		return err
	})
	return first, err
}

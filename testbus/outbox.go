package testbus

import (
	"context"
	"fmt"
	"slices"

	"github.com/nijn/nijn/internal/delivery"
)

// hostOutbox is the outbox of a host on this broker.
type hostOutbox struct {
	*delivery.Outbox
	where string // as in fault
}

// flushOutboxes unlocks the broker until the outboxes under b's prefix are empty.
// It reports whether anything has been sent meanwhile, by them or by anyone.
func (b *Bus) flushOutboxes(ctx context.Context, retry bool) (sent bool, err error) {
	br := b.broker
	br.outboxes = slices.DeleteFunc(br.outboxes, func(o hostOutbox) bool { return o.Running.Err() != nil })
	before := len(br.published)
	for _, o := range slices.Clone(br.outboxes) {
		if _, own := b.names.Logical(o.where); !own {
			continue
		}
		br.mu.Unlock()
		err := o.Flush(ctx, retry)
		if br.mu.Lock(); err != nil && !br.down && o.Running.Err() == nil {
			return false, fmt.Errorf("testbus: %w", err)
		}
	}
	return len(br.published) > before, nil
}

package testbus

import (
	"bytes"
	"context"
	"fmt"

	"github.com/nijn/nijn/bus"
)

// Compact implements [bus.Bus]. The entries are no messages to a test: [Queue.Len] and [Published] leave them out.
func (b *Bus) Compact(ctx context.Context, queue string, entry []byte, merge func([][]byte) []byte) error {
	return b.connected(ctx, func() error {
		q, ok := b.broker.queues[b.names.Full(queue)]
		if !ok {
			return fmt.Errorf("%w: there is no queue %q; declare it first", bus.ErrNoRoute, queue)
		}
		q.compacted = [][]byte{bytes.Clone(merge(append(q.compacted, entry)))}
		return nil
	})
}

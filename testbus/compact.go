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
		if q.compacted = append(q.compacted, bytes.Clone(entry)); merge != nil {
			q.compacted = [][]byte{bytes.Clone(merge(q.compacted))}
		}
		return nil
	})
}

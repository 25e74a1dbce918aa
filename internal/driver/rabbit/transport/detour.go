package transport

import (
	"context"
	"iter"
	"slices"
)

// Detour is a connection of one consumer's own.
type Detour struct {
	*Connection
	// Close may be called twice.
	Close context.CancelFunc
}

// Detours connects to each of the broker's addresses in turn, beginning behind
// that of from. Its own comes last, as a load balancer may pick another node.
// A detour lasts until it is closed or lost, or ctx ends.
func (b *Client) Detours(ctx context.Context, from *Connection, role string) iter.Seq[Detour] {
	return func(yield func(Detour) bool) {
		all := b.addresses.current()
		next := (from.address.index + 1) % len(all)
		for _, a := range slices.Concat(all[next:], all[:next]) {
			conn, err := b.dial(ctx, a, role)
			if err != nil {
				b.Log.Debug("cannot reach another node", "cause", err.Error())
				continue
			}
			life, end := context.WithCancel(ctx)
			if !b.Spawn(func() { _ = b.attend(life, conn, b.Log) }) { // its consumer reports the loss
				conn.close()
			}
			if !yield(Detour{conn, end}) {
				return
			}
		}
	}
}

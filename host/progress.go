package host

import (
	"context"
	"fmt"
	"time"
)

// lookEvery spaces the waits here, so that the path of a message needs no signal.
const lookEvery = 10 * time.Millisecond

// Replay picks events out of the audit log. Its zero value picks all of them.
type Replay struct {
	// From and Until bound the events' times. From counts in, and Until does not.
	From, Until time.Time
	// Names, if any, are the events' names on the wire.
	Names []string
	// Topics, if any, are patterns for their routing keys.
	Topics []string
}

// WaitCaughtUp returns once the host has dealt with the history that there was
// at its start: that of its streams, and of a replay of the audit log. An event
// that failed may still be waiting for its retry. A standby has no history.
func (h *MicroserviceHost) WaitCaughtUp(ctx context.Context) error {
	return h.waitUntil(ctx, "caught up", func() bool { return !h.intake.IsBehind() })
}

// WaitIdle returns once the host has been in good health, with no message in hand, for d on end.
func (h *MicroserviceHost) WaitIdle(ctx context.Context, d time.Duration) error {
	since, before := time.Now(), 0
	return h.waitUntil(ctx, "been idle", func() bool {
		if inHand, over := h.intake.Count(); inHand > 0 || over != before || h.Health() != nil || h.intake.IsBehind() {
			since, before = time.Now(), over
			return false
		}
		return time.Since(since) >= d
	})
}

func (h *MicroserviceHost) waitUntil(ctx context.Context, what string, holds func() bool) error {
	for tick := time.Tick(lookEvery); ; {
		if h.open.Err() == nil && h.intake.Started() && holds() {
			return nil
		}
		select {
		case <-tick:
		case <-h.open.Done():
			return errClosed
		case <-ctx.Done():
			return fmt.Errorf("nijn: the host has not %s: %w", what, ctx.Err())
		}
	}
}

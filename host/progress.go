package host

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// lookEvery paces the waits here, so that the path of a message needs no signal.
	lookEvery   = 10 * time.Millisecond
	reportEvery = 5 * time.Second
)

// WaitCaughtUp returns once the host has dealt with the history that there was
// at its start: that of its streams, and of a replay of the audit log. An event
// that failed may still be waiting for its retry. A standby has no history.
func (h *MicroserviceHost) WaitCaughtUp(ctx context.Context) error {
	return h.waitUntil(ctx, "caught up", func(queues []*queue) bool { return !slices.ContainsFunc(queues, (*queue).isBehind) })
}

// WaitIdle returns once the host has been in good health, with no message in hand, for d on end.
func (h *MicroserviceHost) WaitIdle(ctx context.Context, d time.Duration) error {
	since, before := time.Now(), uint64(0)
	return h.waitUntil(ctx, "been idle", func(queues []*queue) bool {
		var begun, ended uint64
		for _, q := range queues {
			ended += q.ended.Load()
			begun += q.begun.Load()
		}
		if begun != ended || ended != before || h.Health() != nil || slices.ContainsFunc(queues, (*queue).isBehind) {
			since, before = time.Now(), ended
			return false
		}
		return time.Since(since) >= d
	})
}

func (h *MicroserviceHost) waitUntil(ctx context.Context, what string, holds func([]*queue) bool) error {
	for tick := time.Tick(lookEvery); ; {
		if queues := h.listening.Load(); h.open.Err() == nil && queues != nil && holds(*queues) {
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

func (q *queue) isBehind() bool {
	return q.replaying.Load() || slices.ContainsFunc(q.sources(), func(s *source) bool { return s.History().Left > 0 })
}

// report logs a stream's progress, until the queue stops. A standby may begin to read at any time.
func (q *queue) report(s *source) {
	defer q.release()
	var told, begins time.Time
	behind := false
	for {
		history := s.History()
		if !history.Begins.Equal(begins) && !history.Begins.IsZero() {
			begins = history.Begins
			q.log.Warn("history is not kept as far back as was asked for; reading from the oldest event", "oldest", begins)
		}
		pause := time.Second
		switch {
		case history.Left > 0:
			if time.Since(told) >= reportEvery {
				q.log.Info("reading history", "left", history.Left)
				told = time.Now()
			}
			behind, pause = true, lookEvery
		case behind:
			q.log.Info("caught up")
			behind = false
		}
		if s.replay != nil && history.Left == 0 {
			return
		}
		select {
		case <-time.After(pause):
		case <-q.taking.Done():
			return
		}
	}
}

package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

const (
	flushLookFirst, flushLookLatest = 200 * time.Microsecond, 20 * time.Millisecond
	// flushPatience lets a test's Wait ride out a database that has just been restarted.
	flushPatience = 5 * time.Second
)

// pushUntil keeps the relay at work until done reports true, or fails.
func (r *relay) pushUntil(ctx context.Context, done func(context.Context) (bool, error)) error {
	for pause := flushLookFirst; ; pause = min(2*pause, flushLookLatest) {
		if finished, err := done(ctx); finished || err != nil {
			return err
		}
		if wait.Signal(r.pace.wake); !wait.For(ctx, pause) {
			return fmt.Errorf("outbox: rows are still waiting: %w", ctx.Err())
		}
	}
}

func (r *relay) isEmpty(ctx context.Context) (bool, error) {
	delay, err := r.delay(ctx)
	return err == nil && delay == 0, err
}

// hasNothingDue is isEmpty for the failed rows too.
func (r *relay) hasNothingDue(ctx context.Context) (bool, error) {
	b, err := r.backlog(ctx)
	return err == nil && b.Waiting+b.Due == 0, err
}

// flushFor returns [delivery.Outbox.Flush]. That gives up once running ends, or the bus is down.
func (r *relay) flushFor(running context.Context) func(context.Context, bool) error {
	return func(ctx context.Context, retry bool) error {
		done := r.isEmpty
		if retry {
			if b, err := r.backlog(ctx); err != nil || b.Failed == 0 {
				return err
			}
			if err := r.db.Hasten(ctx, r.settings.Prefix); err != nil {
				return fmt.Errorf("outbox: retry the failed rows: %w", err)
			}
			done = r.hasNothingDue
		}
		answered := time.Now()
		return r.pushUntil(ctx, func(ctx context.Context) (bool, error) {
			finished, err := done(ctx)
			if err == nil {
				answered = time.Now()
			} else if time.Since(answered) > flushPatience {
				return false, err
			}
			return finished || running.Err() != nil, r.bus.Health()
		})
	}
}

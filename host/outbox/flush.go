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

// isFlushed puts what is due in the outbox, and then reports whether that is empty.
func (r *relay) isFlushed(ctx context.Context) (bool, error) {
	if err := r.cron.tick(ctx); err != nil {
		return false, err
	}
	if finished, err := r.scheduler.flush(ctx); !finished {
		return false, err
	}
	delay, err := r.delay(ctx)
	return err == nil && delay == 0, err
}

// nextDue implements [delivery.Outbox.Next].
func (r *relay) nextDue(ctx context.Context) (time.Time, error) {
	next, err := r.scheduler.nextSinceFlush(ctx)
	return wait.Earlier(next, r.cron.next()), err
}

// hasNothingDue reports whether no row is waiting, and no failed one is due.
func (r *relay) hasNothingDue(ctx context.Context) (bool, error) {
	b, err := r.backlog(ctx)
	return err == nil && b.Waiting+b.Due == 0, err
}

// flushFor returns [delivery.Outbox.Flush]. That gives up once running ends, or the bus is down.
func (r *relay) flushFor(running context.Context) func(context.Context, bool) error {
	return func(ctx context.Context, retry bool) error {
		done := r.isFlushed
		if retry {
			if b, err := r.backlog(ctx); err != nil || b.Failed == 0 {
				return err
			}
			if err := r.db.Hasten(ctx, r.settings.Prefix); err != nil {
				return fmt.Errorf("outbox: retry the failed rows: %w", err)
			}
			done = r.hasNothingDue
		}
		var failingSince time.Time
		return r.pushUntil(ctx, func(ctx context.Context) (bool, error) {
			finished, err := done(ctx)
			switch {
			case err == nil:
				failingSince = time.Time{}
			case failingSince.IsZero():
				failingSince = time.Now()
			case time.Since(failingSince) > flushPatience:
				return false, err
			}
			return finished || running.Err() != nil, r.bus.Health()
		})
	}
}

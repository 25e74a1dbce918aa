package testbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// lastYear leaves room for a wait before 2262, when the Unix nanoseconds in a message's headers run out.
const lastYear = 2260

// Now returns the time on the bus's clock, which is real time plus all advances.
// The hosts on the bus go by it, whatever their prefix.
func (b *Bus) Now() time.Time { return b.broker.clock.Now() }

// Advance moves the clock forward by d. On the way it stops wherever something
// falls due, and lets the listeners finish, so all runs in order and at its own
// time. Unlike [Bus.Wait] it skips no delay. Its error is like that of Wait.
//
// The clock is the whole broker's, so Advance also waits for the listeners under other prefixes.
func (b *Bus) Advance(ctx context.Context, d time.Duration) error {
	br := b.broker
	if d < 0 || b.Now().Add(d).Year() > lastYear {
		return fmt.Errorf("testbus: cannot advance by %v: the clock only goes forward, and not past the year %d", d, lastYear)
	}
	err := (&Bus{broker: br}).advance(ctx, d)
	br.mu.Lock()
	defer br.mu.Unlock()
	return b.outcome(err)
}

func (b *Bus) advance(ctx context.Context, left time.Duration) error {
	clock := &b.broker.clock
	for end := clock.Now().Add(left); ; {
		next, err := b.nextDue(ctx)
		if err != nil {
			return err
		}
		if next.IsZero() || next.After(end) {
			break
		}
		gap := min(next.Sub(clock.Now()), left)
		if gap <= 0 && !wait.For(ctx, time.Millisecond) { // it is due, but held up, as by an open transaction
			return fmt.Errorf("testbus: what was due at %v has not left: %w", next, ctx.Err())
		}
		gap = max(gap, 0)
		clock.skip(gap)
		left -= gap
	}
	clock.skip(left)
	b.broker.mu.Lock()
	defer b.broker.mu.Unlock()
	return b.finishWork(ctx, true, nil)
}

// nextDue lets the listeners finish, and returns when something will next fall
// due, or zero. Real time goes on meanwhile, so it asks until nothing has stirred.
func (b *Bus) nextDue(ctx context.Context) (time.Time, error) {
	br := b.broker
	br.mu.Lock()
	defer br.mu.Unlock()
	for {
		busy, serial, rung := b.isBusy(), br.serial, br.clock.rung.Load()
		next, err := b.nextScheduled(ctx)
		next = wait.Earlier(next, br.clock.next())
		if err = errors.Join(err, b.finishWork(ctx, false, nil)); err != nil {
			return next, err
		}
		if !busy && serial == br.serial && rung%2 == 0 && rung == br.clock.rung.Load() {
			return next, nil
		}
		br.mu.Unlock()
		br.clock.ring()
		br.mu.Lock()
	}
}

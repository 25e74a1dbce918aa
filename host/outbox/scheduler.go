package outbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// A small first batch lets the first of many messages leave on time. Each next one is so many times as large.
	firstBatch, batchGrowth = 50, 4
	// When many are due, they stay in the schedule while the relay is this far behind, so that they make no
	// backlog for other rows to wait in. They wait no longer than roomAtLatest for each batch.
	roomyDelay, roomAtLatest = 100 * time.Millisecond, time.Second
)

// scheduler moves scheduled messages to the outbox as they fall due. That is the
// moment at which they leave: a cancel finds a row either there or gone.
type scheduler struct {
	*service
	alarm   alarm
	moved   chan<- struct{} // wakes the relay
	failing reminder
	// flushed is the time up to which flush has moved all that it could.
	flushed atomic.Pointer[time.Time]
}

func newScheduler(s *service, moved chan<- struct{}) *scheduler {
	sch := &scheduler{service: s, moved: moved, alarm: alarm{now: s.now, changed: make(chan struct{}, 1)}}
	sch.flushed.Store(new(time.Time))
	return sch
}

// run also looks now and then for what other instances have scheduled, and for rows that a transaction has let go of.
func (s *scheduler) run(looking, sending context.Context) {
	for due := false; looking.Err() == nil; due = s.alarm.await(looking, s.lookEvery) {
		var next time.Time
		var err error
		if !due {
			next, err = s.nextAfter(looking, time.Time{})
		} else if next, err = s.moveAll(looking, sending); err != nil {
			next = s.now().Add(pauseAfterFault)
		}
		if err != nil && looking.Err() == nil && s.failing.isDue() {
			s.log.Warn("cannot see to the scheduled messages yet; they stay in their table", "cause", err.Error())
		}
		s.alarm.set(next)
	}
}

// moveAll returns when the next row is due.
func (s *scheduler) moveAll(looking, sending context.Context) (time.Time, error) {
	for batch := firstBatch; ; batch = min(batch*batchGrowth, rowsPerPass) {
		m, err := s.move(sending, s.now(), batch)
		if err != nil || !m.More || looking.Err() != nil {
			return m.Next, err
		}
		if batch == rowsPerPass || m.Rows < batch {
			s.awaitRoom(looking)
		}
	}
}

func (s *scheduler) move(ctx context.Context, now time.Time, most int) (store.Moved, error) {
	// What cannot be sent anyway stays where it can be cancelled.
	if err := s.bus.Health(); err != nil {
		return store.Moved{}, err
	}
	m, err := s.db.MoveDue(ctx, s.settings.Prefix, now, store.Limits{Fresh: most, Bytes: bytesPerPass})
	if err != nil {
		return store.Moved{}, fmt.Errorf("outbox: move the messages that are due: %w", err)
	}
	if m.Rows > 0 {
		wait.Signal(s.moved)
	}
	return m, nil
}

func (s *scheduler) awaitRoom(ctx context.Context) {
	for began := time.Now(); time.Since(began) < roomAtLatest; {
		if delay, err := s.delay(ctx); err != nil || delay < roomyDelay || !wait.For(ctx, roomyDelay/5) {
			return
		}
	}
}

func (s *scheduler) nextAfter(ctx context.Context, after time.Time) (time.Time, error) {
	next, err := s.db.NextDue(ctx, s.settings.Prefix, after)
	if err != nil {
		return time.Time{}, fmt.Errorf("outbox: read the schedule: %w", err)
	}
	return next, nil
}

// flush moves a batch. It is finished if nothing more is due, but for rows that an open transaction has.
func (s *scheduler) flush(ctx context.Context) (finished bool, err error) {
	now := s.now()
	next, err := s.nextAfter(ctx, time.Time{})
	if err != nil {
		return false, err
	}
	if !next.IsZero() && !next.After(now) {
		if m, err := s.move(ctx, now, rowsPerPass); err != nil || m.More {
			return false, err
		}
	}
	s.flushed.Store(&now)
	return true, nil
}

// nextSinceFlush leaves out the rows that flush had to pass over.
func (s *scheduler) nextSinceFlush(ctx context.Context) (time.Time, error) {
	return s.nextAfter(ctx, *s.flushed.Load())
}

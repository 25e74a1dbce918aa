package intake

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/dispatch"
)

// lookFor is how long a probe waits for a message that has not failed yet, where the driver cannot say that there is none.
const lookFor = time.Second

// breaker stops a queue after too many failures in a row. Its zero value is closed.
type breaker struct {
	state  breakerState
	streak int // failures since the last success
	// failed numbers the lines that have failed since then, the latest highest.
	failed    map[line]int
	stopTimer func() bool // set while it is open

	succeeded int64 // the highest stamp of a batch in which a job has

	lookingUntil time.Time // set while the choice of a probe waits for more messages
	probe        *worker   // set while it is trying
	slowProbe    bool      // which has taken so long that the other messages have gone back
}

// lastStamp is shared by the hosts of a process, since a test's clock may stand still between their batches.
var lastStamp atomic.Int64

// nextStamp marks the start of a batch. It is now in Unix nanoseconds, or just enough more to be above all earlier stamps.
func nextStamp(now time.Time) int64 {
	for {
		last := lastStamp.Load()
		if next := max(now.UnixNano(), last+1); lastStamp.CompareAndSwap(last, next) {
			return next
		}
	}
}

type breakerState uint8

const (
	closed   breakerState = iota
	open                  // until its pause is over
	choosing              // a probe
	trying                // that one message
)

func (b *breaker) rests() bool { return b.state == open || b.slowProbe }

func (s *scheduler) setBreaker(state breakerState) {
	b := &s.breaker
	b.state, b.probe, b.slowProbe, b.lookingUntil = state, nil, false, time.Time{}
	if state == open && !s.closed {
		b.stopTimer = s.clock.At(s.clock.Now().Add(s.route.Breaker.Pause), func() {
			s.changing(func() { s.setBreaker(choosing) })
		})
	}
	s.updateRest()
	s.changed.Broadcast()
}

// outage judges the failure of a message whose first failed attempt had that stamp.
func (b *breaker) outage(failingSince int64) dispatch.Outage {
	switch {
	case b.state != closed:
		return dispatch.KnownOutage
	case b.succeeded < failingSince:
		return dispatch.PossibleOutage
	}
	return dispatch.NoOutage
}

// countFailure reports whether this failure opens the breaker, or does so again.
func (s *scheduler) countFailure(w *worker, of line) (opens bool) {
	b := &s.breaker
	if b.streak++; b.failed == nil {
		b.failed = map[line]int{}
	}
	b.failed[of] = b.streak
	if opens = b.probe == w || b.state == closed && b.streak >= s.route.Breaker.Failures; opens {
		s.setBreaker(open)
	}
	return opens
}

// countSuccess reports whether it closes the breaker. A job that began before that opened says nothing of the outage.
func (s *scheduler) countSuccess(w *worker) (closes bool) {
	b := &s.breaker
	b.succeeded = max(b.succeeded, w.stamp)
	if closes = b.probe == w; closes {
		s.setBreaker(closed)
	}
	if b.state == closed {
		b.streak, b.failed = 0, nil
	}
	return closes
}

// chooseProbe puts first the ready entry whose line has not failed, or else did so
// longest ago. It reports false if a better one may be on its way.
func (s *scheduler) chooseProbe(now time.Time) bool {
	b, best := &s.breaker, 0
	for i, e := range s.ready {
		if b.failed[e.line] < b.failed[s.ready[best].line] {
			best = i
		}
	}
	e := s.ready[best]
	if b.failed[e.line] > 0 && s.mayGetMore(now) {
		return false
	}
	s.ready = slices.Insert(slices.Delete(s.ready, best, best+1), 0, e)
	return true
}

func (s *scheduler) mayGetMore(now time.Time) bool {
	b := &s.breaker
	if s.askForMore() || b.lookingUntil.IsZero() {
		b.lookingUntil = now.Add(lookFor)
	}
	return now.Before(b.lookingUntil) && slices.ContainsFunc(s.sources, func(from *source) bool { return !from.HasAll(from.inHand) })
}

// reviewProbe lets other instances have what waits for a slow probe.
func (s *scheduler) reviewProbe() {
	if b := &s.breaker; b.probe != nil && time.Since(b.probe.started) > spell {
		b.slowProbe = true
		s.updateRest()
	}
}

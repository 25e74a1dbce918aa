package intake

import (
	"slices"
	"time"

	"github.com/nijn/nijn/internal/dispatch"
)

// governor is a worker's [dispatch.Governor]. Its methods lock the scheduler's
// mutex. They run before a message is settled, so that a test bus cannot take
// the queue for idle while it is about to pause or go on.
type governor struct{ *worker }

func (g governor) Starting(n int) {
	q := g.queue
	if q.pace == nil {
		return
	}
	q.locked(func() {
		if q.pace.passing = nil; n > 0 {
			q.pace.count(n)
		}
		q.wakeOne()
	})
}

func (g governor) Succeeded() {
	q, closes := g.queue, false
	if q.route.Breaker.Failures > 0 {
		q.locked(func() { closes = q.countSuccess(g.worker) })
	}
	if closes {
		q.log.Info("a message has succeeded, so the breaker is closed")
	}
}

func (g governor) Failed(j *dispatch.Job) (outage dispatch.Outage, opens bool) {
	q := g.queue
	if q.route.Breaker.Failures == 0 {
		return dispatch.NoOutage, false
	}
	if since := &j.Past.FailingSince; *since == 0 || *since > g.stamp { // a later one is from a clock that is ahead
		*since = g.stamp
	}
	e := g.batch[slices.IndexFunc(g.batch, func(e *entry) bool { return &e.job == j })]
	q.locked(func() {
		outage = q.breaker.outage(j.Past.FailingSince)
		opens = q.countFailure(g.worker, e.line)
	})
	if opens {
		q.log.Warn("the breaker is open, so the queue is paused", "pause", q.route.Breaker.Pause)
	}
	return outage, opens
}

// ended lets the next message go, if this batch has not shown what it was let through for.
func (g governor) ended() {
	q := g.queue
	q.locked(func() {
		if q.pace != nil && q.pace.passing == g.worker {
			q.pace.passing = nil
			q.wakeOne()
		}
		if q.breaker.probe == g.worker {
			q.setBreaker(choosing)
		}
	})
}

// governedSize returns how many of the ready entries, of which there are some, the rate and breaker let start now.
func (s *scheduler) governedSize(now time.Time) int {
	size := s.batchSize
	if s.pace != nil {
		size = min(size, s.allowance())
	}
	switch state := s.breaker.state; {
	case state == closed:
		return size
	case state == choosing && size > 0 && s.chooseProbe(now):
		return 1
	}
	return 0
}

// letThrough notes that w has the batch that governedSize allowed.
func (s *scheduler) letThrough(w *worker) {
	if s.pace != nil {
		s.pace.passing = w
	}
	w.stamp = nextStamp(s.clock.Now())
	if b := &s.breaker; b.state == choosing {
		b.state, b.probe = trying, w
	}
}

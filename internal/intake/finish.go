package intake

import (
	"context"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/driver/budget"
)

// finish locks the mutex, and takes back a batch whose verdicts have been carried
// out as far as they could be. losses says, for each entry, why one could not.
func (s *scheduler) finish(w *worker, losses []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	s.alone = false
	w.endTimeout()
	s.fitBatches(w)
	for i, e := range w.batch {
		from, verdict := e.source, e.verdict
		e.worker, e.finding.Deaths, e.finding.Strikes = nil, 0, 0 // the process has survived it
		if e.lost && losses[i] == nil && !verdict.Settles() {
			losses[i] = e.Lost() // since its worker looked
		}
		switch {
		case losses[i] != nil:
			s.results.keep(e, losses[i])
			s.release(e, false)
		case verdict.Settles():
			s.release(e, true)
			s.countDone(from)
		default:
			s.hold(e)
			s.handOver(e)
		}
	}
	if s.resting {
		s.shed()
	}
	if s.callers > 0 || len(s.ready) > 1 && s.route.Concurrency > 1 {
		s.wakeOne()
	}
}

// hold keeps an entry, and with it its line, until its next attempt or the host's stop.
// Only on a partition does its worker's place go to others meanwhile.
func (s *scheduler) hold(e *entry) {
	if e.state = stuck; !s.route.Partitioned {
		s.blocked++
	}
	if e.verdict.Wait == 0 {
		return
	}
	var until time.Time
	if e.verdict.NotBefore.After(s.clock.Now()) {
		// It may wait for days, in which no death is its doing.
		until, e.needsMark = e.due, e.mark != ""
		s.unmark(e, false)
	}
	s.beginHold(e, until, func() { s.ready = slices.Insert(s.ready, 0, e) })
}

// beginHold has the driver keep a stuck entry until e.due or, if it is put off, until the time that is given.
// If it is still in hand then, it is made a waiting one, and goOn is called.
func (s *scheduler) beginHold(e *entry, putOffUntil time.Time, goOn func()) {
	if s.untilStop.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.untilStop)
	e.state, e.endHold, e.pinned = held, cancel, true
	s.countHold(e.source, 1)
	d, due, noting := e.Delivery, e.due, e.noting
	s.helpers.Go(func() {
		defer cancel()
		if noting {
			s.storeNote(e)
		}
		var kept bool
		if putOffUntil.IsZero() {
			kept = d.Hold(ctx, due.Sub(s.clock.Now()))
		} else {
			kept = d.HoldUntil(ctx, putOffUntil)
		}
		s.changing(func() {
			switch {
			case e.state != held:
			case kept:
				s.unhold(e)
				goOn()
			case d.Lost() != nil:
				s.sweep()
			default:
				e.state = stuck
				s.countHold(e.source, -1)
			}
		})
	})
}

func (s *scheduler) countHold(from *source, change int) {
	s.holding, from.holds = s.holding+change, from.holds+change
}

// unhold makes a held or stuck entry a waiting one.
func (s *scheduler) unhold(e *entry) {
	from := e.source
	if e.state == held {
		e.endHold()
		s.countHold(from, -1)
	}
	switch e.state = waiting; {
	case e.aside:
		e.aside, from.aside, from.asideBytes = false, from.aside-1, from.asideBytes-budget.Size(&e.Message)
	case !s.route.Partitioned:
		s.blocked--
	}
}

// reportStall tells the drivers if nothing can happen until a hold ends.
func (s *scheduler) reportStall() {
	if s.holding == 0 || s.running > 0 || len(s.ready) > 0 && s.hasRoom() && (s.pace == nil || !s.pace.holding) {
		return
	}
	s.stalled = true
	for _, from := range s.sources {
		if from.behindLog {
			from.Stalled(-1, 0)
		} else {
			from.Stalled(from.inHand, from.holds)
		}
	}
}

// endStall takes that back.
func (s *scheduler) endStall() {
	if !s.stalled {
		return
	}
	s.stalled = false
	for _, from := range s.sources {
		from.Stalled(0, 0)
	}
}

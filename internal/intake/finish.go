package intake

import (
	"context"
	"slices"
	"time"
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
	if e.verdict.Wait == 0 || s.untilStop.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.untilStop)
	e.state, e.endHold, e.pinned = held, cancel, true
	s.holding++
	d, due := e.Delivery, e.due
	s.helpers.Go(func() {
		defer cancel()
		kept := d.Hold(ctx, time.Until(due))
		s.changing(func() {
			switch {
			case e.state != held:
			case kept:
				s.unhold(e)
				s.ready = slices.Insert(s.ready, 0, e)
			case d.Lost() != nil:
				s.sweep()
			default:
				e.state = stuck
				s.holding--
			}
		})
	})
}

// unhold makes a held or stuck entry a waiting one.
func (s *scheduler) unhold(e *entry) {
	if e.state == held {
		e.endHold()
		s.holding--
	}
	if e.state = waiting; !s.route.Partitioned {
		s.blocked--
	}
}

// reportStall tells the drivers if nothing can happen until a hold ends.
func (s *scheduler) reportStall() {
	if s.holding == 0 || s.running > 0 || len(s.ready) > 0 && s.hasRoom() {
		return
	}
	for _, from := range s.sources {
		from.Stalled(from.inHand)
	}
}

package intake

import (
	"errors"

	"github.com/nijn/nijn/bus"
)

// When the broker takes deliveries back, those that wait are dropped, and those
// that run go on. The message then comes again, waits in line behind its first
// run, and is settled by that run's verdict.

// sweep drops the entries that are lost, and forms the lines anew from the rest.
func (s *scheduler) sweep() {
	for e := range s.entries.all {
		if e.lost {
			continue
		}
		cause := e.Lost()
		if cause == nil {
			continue
		}
		timeout, timedOut := errors.AsType[*bus.AckTimeoutError](cause)
		if timedOut {
			s.patience = timeout.Timeout / 3
		}
		switch e.state {
		case running:
			e.lost = true
			e.source.inHand--
			s.unmark(e, false)
			if timedOut {
				s.failAfter(e.worker, timeout)
			}
			continue
		case held, stuck:
			s.unhold(e)
		}
		s.results.keep(e, cause)
		s.release(e, false)
	}

	clear(s.lines)
	clear(s.ready)
	s.ready = s.ready[:0]
	for e := range s.entries.all {
		e.inLine = e.inLine || e.lost && s.slots > 1 && s.lines[e.line] == nil
		if e.behind = nil; e.inLine && e.state != waiting {
			s.lines[e.line] = e
		}
	}
	for e := range s.entries.all {
		if e.state == waiting {
			s.enqueue(e)
		}
	}
}

// giveBack returns all of a source's deliveries that are not running, if that serves the purpose.
// No other instance has a use for a share of those that are set aside.
func (s *scheduler) giveBack(from *source, purpose bus.Purpose) bool {
	var keep []*bus.Delivery
	for e := range s.entries.all {
		if e.source == from && (e.state == running || e.noting || e.aside && purpose == bus.Share) {
			keep = append(keep, e.Delivery)
		}
	}
	if !from.GiveBack(purpose, keep) {
		return false
	}
	s.sweep()
	return true
}

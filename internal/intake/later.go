package intake

import (
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/driver/budget"
	"github.com/nijn/nijn/internal/intake/marks"
)

// A message that has been put off, and comes before its time, never reaches a
// worker. It goes round a delay queue again or, if none fits, is set aside in
// hand. Where too many are, the rest go to the back of the queue in turn, so
// that those behind them are not kept waiting.

const (
	// Less is set aside than a driver makes room for, which leaves some for those that wait their turn.
	maxAside, maxAsideBytes = bus.MaxWant, bus.MaxPutOffBytes * 2 / 3
	// turnEvery is how often one message goes to the back.
	turnEvery = time.Second
)

// setAside takes a waiting entry, in no line, that is not to run before e.due.
func (s *scheduler) setAside(e *entry) {
	from, now := e.source, s.clock.Now()
	crowded := !s.hasRoomAside(e)
	to, until := s.pipeline.RoundFor(e.due.Sub(now), crowded), e.due
	if to == "" && crowded {
		moved, _ := e.Headers.Int(bus.HeaderPutOffAt)
		if turn := time.Unix(0, moved).Add(turnEvery); !turn.After(now) || turn.Sub(now) > turnEvery {
			to = s.pipeline.Back()
		} else if turn.Before(until) {
			until = turn
		}
	}
	s.countDone(from) // either way it takes no time, so the window may grow
	if to != "" && e.Move(to, bus.Headers{bus.HeaderPutOffAt: now.UnixNano()}) == nil {
		s.release(e, true)
		return
	}
	e.state, e.aside = stuck, true
	from.aside, from.asideBytes = from.aside+1, from.asideBytes+budget.Size(&e.Message)
	s.beginHold(e, until, func() {
		if s.clock.Now().Before(e.due) {
			s.setAside(e)
		} else {
			s.join(e)
		}
	})
}

func (s *scheduler) hasRoomAside(e *entry) bool {
	from := e.source
	if s.route.Prefetch > 0 {
		return from.aside+s.slots < s.route.Prefetch
	}
	return from.aside < maxAside && from.asideBytes+budget.Size(&e.Message) <= maxAsideBytes
}

// isPutOffElsewhere gives a returned message the wait that another process began, if that is not over.
func (q *queue) isPutOffElsewhere(e *entry) bool {
	until := e.finding.NotBefore
	if until.IsZero() || !q.clock.Now().Before(until) {
		return false
	}
	e.past.PutOff = true
	e.verdict, e.due = dispatch.Verdict{Outcome: dispatch.PutOff, Wait: until.Sub(q.clock.Now()), NotBefore: until, Past: e.past}, until
	return true
}

// leaveNote tells the other instances how far a message that waits in place has
// got, since a pause or a crash may give it to one of them. Its hold stores
// the note, so that the worker can go on and many notes share one write.
func (q *queue) leaveNote(e *entry) {
	n := marks.Note{Until: time.Now().Add(e.verdict.Wait)}
	if e.verdict.NotBefore.After(q.clock.Now()) {
		n.NotBefore = e.verdict.NotBefore
	}
	if e.passesOnPast() {
		n.Handled = e.past.Handled
	}
	if q.marks != nil && e.verdict.Wait > 0 && (n.Handled != nil || !n.NotBefore.IsZero()) {
		e.noted, e.noting = marks.KeyOf(&e.Message), true
		q.marks.Leave(e.noted, n)
	}
}

// storeNote locks the mutex, once a held entry's note is stored.
func (s *scheduler) storeNote(e *entry) {
	s.marks.StoreNotes(s.untilQuit)
	s.changing(func() {
		if e.noting = false; s.resting {
			s.shed()
		}
	})
}

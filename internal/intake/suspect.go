package intake

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/intake/marks"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// Marks are written for more messages at once if the last were used up within markSpell.
	markSpell = 50 * time.Millisecond
	// quietTimeout is how long a suspect waits for the other queues' handlers to finish.
	quietTimeout = 10 * time.Second
)

// marking is how far the scheduler is with marking returned messages. It marks
// only those that are about to run, so that a death casts suspicion on few.
type marking struct {
	isMarking bool
	markAhead int
	markedAt  time.Time
	idleSince time.Time // set if no worker has had anything to do since the marks were asked for
}

func (s *scheduler) requestMarks(now time.Time) {
	if s.isMarking {
		return
	}
	if s.markAhead = min(2*s.markAhead, quickest); now.Sub(s.markedAt) > markSpell {
		s.markAhead = 0
	}
	s.markAhead = max(s.markAhead, s.slots)
	var entries []*entry
	var msgs []*bus.Message
	picked := map[*entry]bool{}
	for _, list := range []iter.Seq[*entry]{slices.Values(s.ready), s.entries.all} {
		for e := range list {
			if len(entries) == s.markAhead {
				break
			}
			if e.needsMark && e.state == waiting && !picked[e] {
				entries, msgs = append(entries, e), append(msgs, &e.Message)
				picked[e], e.pinned = true, true
			}
		}
	}
	s.isMarking, s.idleSince = true, time.Time{}
	if s.running == 0 {
		s.idleSince = now
	}
	s.helpers.Go(func() { s.mark(entries, msgs) })
}

// mark locks the mutex, once the marks are stored.
func (s *scheduler) mark(entries []*entry, msgs []*bus.Message) {
	keys := make([]marks.Key, len(msgs))
	for i, m := range msgs {
		keys[i] = marks.KeyOf(m)
	}
	findings := s.marks.Mark(s.untilQuit, keys)
	s.changing(func() {
		s.isMarking, s.markedAt = false, time.Now()
		if !s.idleSince.IsZero() && s.running == 0 {
			for _, from := range s.sources {
				from.leaveOut(s.idleSince, s.markedAt)
			}
		}
		for i, e := range entries {
			if e.state == over {
				s.marks.Unmark(keys[i], false)
				continue
			}
			e.needsMark, e.mark, e.finding = false, keys[i], findings[keys[i]]
			if !e.source.repeats && len(e.finding.Handled) > len(e.past.Handled) {
				e.past.Handled = e.finding.Handled
			}
		}
	})
}

func (s *scheduler) unmark(e *entry, settled bool) {
	if e.mark != "" {
		s.marks.Unmark(e.mark, settled)
		e.mark = ""
	}
}

func lethal(f marks.Finding) error {
	return fmt.Errorf("the process died, or lost the broker for good, at least %d times with this message in hand, and %d of those times it was running alone", f.Deaths, f.Strikes)
}

// beginAlone waits until no other queue runs a suspect, and stores that this one
// runs. After a first death alone, the other queues also pause, so that nothing
// of theirs can bring about the second. It reports false if the queue quits first.
func (q *queue) beginAlone(mark marks.Key, f marks.Finding) bool {
	in := q.intake
	select {
	case in.suspect <- struct{}{}:
	case <-q.working.Done():
		return false
	}
	q.log.Warn("processes have died with a message in hand, so it runs alone", "deaths", f.Deaths)
	if f.Strikes > 0 {
		in.paused.Store(true)
		for end := time.Now().Add(quietTimeout); time.Now().Before(end) && slices.ContainsFunc(in.all(), (*queue).isAtWork); {
			if !wait.For(q.working, 10*time.Millisecond) {
				break
			}
		}
	}
	q.marks.SetAlone(q.working, mark)
	return true
}

// isAtWork does not count a suspect, which waits for the one that asks.
func (q *queue) isAtWork() (atWork bool) {
	q.locked(func() { atWork = q.running > 0 && !q.alone })
	return atWork
}

func (q *queue) endAlone() {
	in := q.intake
	q.marks.SetAlone(q.working, "")
	if in.paused.Swap(false) {
		for _, other := range in.all() {
			other.changing(func() {})
		}
	}
	<-in.suspect
}

package intake

import (
	"errors"
	"maps"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
)

const (
	// keepResults is how long a message may take to come back. It may also never, if another instance gets it.
	keepResults = time.Hour
	// keepProgress is for one on which some handlers have succeeded, and which may be left in a paused queue.
	keepProgress = 30 * 24 * time.Hour
)

// results are the verdicts on lost deliveries, which wait for their messages to come back.
type results struct {
	byKey   map[marks.Key]result
	pruneAt int
}

type result struct {
	verdict   dispatch.Verdict
	due, kept time.Time
	passesOn  bool // see entry.passesOnPast
}

// isStale counts from the end of the message's wait.
func (r result) isStale() bool {
	age := time.Since(r.kept) - r.verdict.Wait
	return age > keepProgress || age > keepResults && !r.passesOn
}

// keep notes how far a lost entry has got.
func (r *results) keep(e *entry, cause error) {
	got := result{e.verdict, e.due, time.Now(), !e.verdict.Settles() && e.passesOnPast()}
	timedOut := errors.As(cause, new(*bus.AckTimeoutError))
	switch {
	case got.verdict.Outcome == "":
		return
	case got.verdict.Settles() && e.ID == "" && (!timedOut || !got.verdict.Moves()):
		// A later message that looks the same would be settled unhandled. Only an
		// attempt that was too long has to count, or it would be made for ever.
		return
	case !got.verdict.Settles() && !errors.Is(cause, bus.ErrGivenBack) && !timedOut && got.verdict.Outcome != dispatch.PutOff:
		// The outage may be why it failed, so it starts its attempts afresh, as soon as it may.
		got.verdict.Past.Failed, got.verdict.Past.FailingSince, got.due = 0, 0, got.verdict.NotBefore
	}
	if e.ID == "" {
		got.verdict.Past.Handled = nil // for the same reason
	}
	if r.byKey == nil {
		r.byKey = map[marks.Key]result{}
	}
	if len(r.byKey) > r.pruneAt {
		maps.DeleteFunc(r.byKey, func(_ marks.Key, old result) bool { return old.isStale() })
		r.pruneAt = 2 * len(r.byKey)
	}
	r.byKey[marks.KeyOf(&e.Message)] = got
}

// handled returns the handlers that have succeeded on each message that is not done.
func (r *results) handled() map[marks.Key][]string {
	handled := map[marks.Key][]string{}
	for key, got := range r.byKey {
		if got.passesOn {
			handled[key] = got.verdict.Past.Handled
		}
	}
	return handled
}

// resume locks the mutex, and gives a returned message the verdict that waits for it.
// It reports whether the message still has to run now.
func (s *scheduler) resume(e *entry) (run bool) {
	var got result
	found := false
	if s.locked(func() { found = len(s.results.byKey) > 0 }); !found {
		return true
	}
	key := marks.KeyOf(&e.Message)
	s.locked(func() {
		// A driver that was copying the message when it lost its connection may bring it once more.
		// One that has to be moved is not done, since the move can still be lost.
		if got, found = s.results.byKey[key]; found && got.verdict.Settles() && !got.verdict.Moves() {
			s.results.byKey[key] = result{verdict: dispatch.Verdict{Outcome: dispatch.Skipped}, kept: got.kept}
		} else {
			delete(s.results.byKey, key)
		}
	})
	if !found || got.isStale() {
		return true
	}
	if s.marks != nil && got.verdict.Wait > 0 {
		e.noted = key
	}
	got.verdict.Unknown = false // it has had its turn at another instance
	if len(e.past.Handled) > len(got.verdict.Past.Handled) {
		got.verdict.Past.Handled = e.past.Handled // another instance has got further meanwhile
	}
	e.verdict, e.past, e.due = got.verdict, got.verdict.Past, got.due
	return !got.verdict.Settles() && !s.clock.Now().Before(got.due)
}

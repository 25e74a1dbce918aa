package intake

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/driver/fingerprint"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// maxRecent is how many of the last events are known again, if they come from both the audit log and the queue.
	maxRecent = 100_000
	// clockSlack allows for publishers' clocks.
	clockSlack = time.Minute
)

// history is what a queue has had, as far as reading the audit log depends on that.
type history struct {
	began     time.Time
	replaying atomic.Bool  // it has yet to join its own queue
	noting    atomic.Bool  // events are added to recent
	remade    atomic.Int64 // how many of the times that the queue was made again have been dealt with

	mu           sync.Mutex
	notesForEver bool
	latest       time.Time // of the events that are done
	recent       []event   // a ring
	count        int
	ids          map[string]int // how often each is in recent
	// undone has the times of the events that are to run again, by identity, if the queue can expire with them.
	undone      map[string]time.Time
	forgotten   time.Time // the latest time of an event that has left the ring
	overlapEnds time.Time // an event from the queue that is younger was not in the log
}

type event struct {
	id string
	at time.Time
}

// identity is what tells an event from all others, or "" if nothing does. With no
// id, a correlation id has to serve, as from Minor.Nijn. A whole conversation may
// share that, so the body and a time finer than seconds must be equal too.
// Headers do not count, since the audit log drops those that are arrays or tables.
func identity(m *bus.Message) string {
	if m.ID != "" || m.CorrelationID == "" {
		return m.ID
	}
	at := m.Time()
	inSeconds := m.Headers[bus.HeaderTime] == nil && at.Equal(m.Timestamp) && at.Nanosecond() == 0
	if at.IsZero() || inSeconds {
		return ""
	}
	return fingerprint.Of(&bus.Message{Name: m.Name, RoutingKey: m.Key(), CorrelationID: m.CorrelationID, Timestamp: at, Body: m.Body})
}

// begin starts a replay. A queue that can expire goes on noting events after it, to catch up without repeats.
func (h *history) begin(canExpire bool) {
	h.notesForEver, h.ids, h.undone = canExpire, map[string]int{}, map[string]time.Time{}
	h.replaying.Store(true)
	h.noting.Store(true)
}

// join ends a reading of the audit log, and returns how many events there have been.
func (h *history) join() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.overlapEnds = time.Now().Add(clockSlack)
	h.noting.Store(h.notesForEver)
	h.replaying.Store(false)
	return h.count
}

// note takes an entry that has had a run, whose message was taken for m. left says that it has left its queue.
func (h *history) note(e *entry, m *bus.Message, left bool) {
	if !h.noting.Load() {
		return
	}
	id, at := identity(m), m.Time()
	if at.IsZero() || at.After(e.Arrived) {
		at = e.Arrived
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch outcome := e.verdict.Outcome; {
	case !h.notesForEver || id == "":
	case outcome == dispatch.PutOff || outcome == dispatch.Retried:
		h.undone[id] = at
	case left && outcome != dispatch.Skipped:
		delete(h.undone, id)
	}
	if !left {
		return
	}
	if at.After(h.latest) {
		h.latest = at
	}
	if e.verdict.Outcome == dispatch.Skipped {
		return
	}
	if len(h.recent) < maxRecent {
		h.recent = append(h.recent, event{id, at})
	} else {
		old := &h.recent[h.count%maxRecent]
		if h.ids[old.id]--; h.ids[old.id] == 0 {
			delete(h.ids, old.id)
		}
		if old.at.After(h.forgotten) {
			h.forgotten = old.at
		}
		*old = event{id, at}
	}
	h.ids[id]++
	h.count++
}

// knows reports whether m is among the recent events. The caller holds the mutex.
func (h *history) knows(m *bus.Message) bool {
	id := identity(m)
	return id != "" && h.ids[id] > 0
}

// hasHad reports whether an event from the audit log has been handled before.
func (h *history) hasHad(m *bus.Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, undone := h.undone[identity(m)]; undone {
		return false
	}
	return h.knows(m) || !m.Time().IsZero() && !m.Time().After(h.forgotten)
}

// isReplayed reports whether an event from the queue has been handled from the audit log.
func (h *history) isReplayed(m *bus.Message, _ bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.overlapEnds.IsZero() || m.Headers[bus.HeaderQueue] != nil {
		return false
	}
	replayed := h.knows(m)
	if m.Time().After(h.overlapEnds) {
		if h.overlapEnds = (time.Time{}); !h.notesForEver {
			h.recent, h.ids = nil, nil
		}
	}
	return replayed
}

// last is the time of the earliest event that is to run again, or else of the latest that is known to be done, or of the start.
func (h *history) last() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := slices.MaxFunc([]time.Time{h.began, h.latest}, time.Time.Compare)
	for _, at := range h.undone {
		last = wait.Earlier(last, at)
	}
	return last
}

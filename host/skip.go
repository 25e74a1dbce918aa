package host

import (
	"log/slog"
	"time"

	"github.com/nijn/nijn/bus"
)

// skips counts the messages that a queue acknowledges unhandled, on purpose.
type skips struct{ old, expired, interrupted tally }

func (s *skips) reportTo(log *slog.Logger, listenFrom time.Time) {
	s.old.report = func(s summary) {
		log.Info("acknowledged events from before ListenFrom without handling them", "count", s.count, "total", s.total, "from", listenFrom)
	}
	s.expired.report = func(s summary) {
		log.Warn("dropped commands whose deadline had passed; if this service is not behind, its clock is ahead of the caller's",
			"count", s.count, "total", s.total, "late", s.worst)
	}
	s.interrupted.report = func(s summary) {
		log.Warn(`dropped messages that had been delivered before, as ack:"false" asks`, "count", s.count, "total", s.total)
	}
}

func (s *skips) flush() {
	s.old.flush()
	s.expired.flush()
	s.interrupted.flush()
}

func (q *queue) skip(j *job, why *tally, late time.Duration) {
	j.skipped = true
	why.add(late)
}

// isTooOld skips an event from before ListenFrom.
func (q *queue) isTooOld(j *job) bool {
	if from := q.host.config.ListenFrom; !from.IsZero() {
		if at := j.delivery.Time(); !at.IsZero() && at.Before(from) {
			// History is sought by whole seconds and chunks, and loses nothing by being passed over.
			if j.skipped = true; !j.delivery.Replayed {
				q.old.add(from.Sub(at))
			}
		}
	}
	return j.skipped
}

// passed returns how long ago the time in a header was, if it has come.
func passed(m *bus.Message, header string) (late time.Duration, ok bool) {
	ns, ok := m.Headers.Int(header)
	if !ok {
		return 0, false
	}
	late = time.Since(time.Unix(0, ns))
	return late, late >= 0
}

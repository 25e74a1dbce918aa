package dispatch

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
)

// skips counts the messages that a queue acknowledges unhandled, on purpose.
type skips struct{ old, expired tally }

func (s *skips) reportTo(log *slog.Logger, listenFrom time.Time) {
	s.old.report = func(s summary) {
		log.Info("acknowledged events from before ListenFrom without handling them", "count", s.count, "total", s.total, "from", listenFrom)
	}
	s.expired.report = func(s summary) {
		log.Warn("dropped commands whose deadline had passed; if this service is not behind, its clock is ahead of the caller's",
			"count", s.count, "total", s.total, "late", s.worst)
	}
}

// Flush logs the skips that have not been logged yet.
func (s *skips) Flush() {
	s.old.flush()
	s.expired.flush()
}

// skip reports whether the user, or a caller that has gone, has asked for the message to be passed over.
func (p *Pipeline) skip(j *Job) bool {
	switch {
	case j.isCommand:
		return p.hasExpired(j)
	case p.route.Carries != contract.Event || j.revived:
		return false
	}
	return p.isTooOld(j) || j.Skip != nil && j.Skip(j.Known(), j.unclear != nil || slices.ContainsFunc(j.candidates, j.takes.handler))
}

// hasExpired also gives the handler's context the caller's deadline.
func (p *Pipeline) hasExpired(j *Job) bool {
	ns, ok := j.Delivery.Headers.Int(bus.HeaderDeadline)
	if !ok {
		return false
	}
	j.ctx.Context, j.release = context.WithDeadline(j.ctx.Context, time.Unix(0, ns))
	// The broker's expiry spares what has been prefetched, so the deadline is checked here too.
	late, expired := passed(&j.Delivery.Message, bus.HeaderDeadline)
	if expired {
		p.expired.add(late)
	}
	return expired
}

// isTooOld reports whether an event is from before ListenFrom.
func (p *Pipeline) isTooOld(j *Job) bool {
	from := p.config.ListenFrom
	if from.IsZero() {
		return false
	}
	at := j.message.Time()
	if at.IsZero() || !at.Before(from) {
		return false
	}
	// History is sought by whole seconds and chunks, and loses nothing by being passed over.
	if !j.Delivery.Replayed {
		p.old.add(from.Sub(at))
	}
	return true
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

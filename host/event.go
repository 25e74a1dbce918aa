package host

import (
	"fmt"
	"slices"
)

// runEvent runs every handler that takes the event and has not yet succeeded with it.
func (q *queue) runEvent(j *job) {
	m := &j.delivery.Message
	if from := q.host.config.ListenFrom; !from.IsZero() {
		if at := m.Time(); !at.IsZero() && at.Before(from) {
			j.skipped = true
			q.skipped.add(from.Sub(at))
			return
		}
	}

	key := m.Key()
	anyKey := m.Origin() == "" && key == q.Name // sent straight to the queue, with no topic to match
	for _, h := range q.candidates(m.Name) {
		if (anyKey || h.matches(key)) && !j.isDoneWith(h) {
			q.run(j, h)
		}
	}
	switch {
	case len(j.handled)+len(j.failures) > 0:
	case len(j.earlier) > 0:
		j.fail(nil, fmt.Errorf("the handler that failed on %q earlier is not in this version of the service", m.Name))
	default:
		j.fail(nil, fmt.Errorf("no handler on queue %q takes a message named %q with key %q; add one, or remove the queue's binding",
			q.Name, m.Name, key))
	}
}

// isDoneWith reports whether h succeeded in an earlier attempt, or has run in this one.
func (j *job) isDoneWith(h *handler) bool {
	return slices.Contains(j.earlier, h.Name) || slices.Contains(j.handled, h) ||
		slices.ContainsFunc(j.failures, func(f failure) bool { return f.handler == h })
}

func (h *handler) matches(key string) bool {
	for _, p := range h.patterns {
		if p.Match(key) {
			return true
		}
	}
	return false
}

func (q *queue) reportOldEvents(s summary) {
	q.log.Info("acknowledged events from before ListenFrom without handling them",
		"count", s.count, "total", s.total, "from", q.host.config.ListenFrom)
}

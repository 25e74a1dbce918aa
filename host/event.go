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
	// An event that was sent straight to the queue has no topic to match.
	anyKey := m.Exchange == "" && key == q.Name
	for _, h := range q.candidates(m.Name) {
		if (anyKey || h.matches(key)) && !slices.Contains(j.earlier, h.Name) {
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

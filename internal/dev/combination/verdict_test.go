package combination

import (
	"fmt"
	"strings"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// judge fails the test for each broken rule, with the story of its first breach.
func (s *stage) judge(by []rule) {
	s.t.Helper()
	if s.hasInbox() {
		s.effects = s.database.effects()
	}
	if s.schedules {
		s.readTicks()
	}
	broken := false
	for _, r := range by {
		if found := r.breaches(&s.history); len(found) > 0 {
			broken = true
			s.t.Errorf("rule %s: %s (breaches: %d)\n%s", r.name, found[0].text, len(found), s.story(found[0].job))
		}
	}
	if broken {
		s.logLastWords()
	}
}

func (s *stage) logLastWords() {
	s.t.Helper()
	for _, m := range s.everyone {
		if words := lastWords(m); words != "" {
			s.t.Log(words)
		}
	}
}

// story lists what happened to one job, among the faults.
func (h *history) story(job int32) string {
	var text strings.Builder
	for _, r := range h.records {
		if r.Job == 0 || r.Job == job || r.Event == service.Killing {
			fmt.Fprintln(&text, r)
		}
	}
	return text.String()
}

// lastWords returns the end of an instance's log, without what every draw causes.
func lastWords(m *member) string {
	const mostLines = 12
	var lines []string
	for line := range strings.Lines(m.output()) {
		if !strings.Contains(line, " INFO ") && !strings.HasPrefix(line, "probes at") && !strings.Contains(line, service.ErrOnPurpose.Error()) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("process %d wrote:\n%s", m.id, strings.Join(lines[max(0, len(lines)-mostLines):], ""))
}

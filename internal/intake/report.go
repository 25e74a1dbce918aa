package intake

import (
	"slices"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

const (
	lookEvery   = 10 * time.Millisecond
	reportEvery = 5 * time.Second
)

func (q *queue) isBehind() bool {
	return q.history.replaying.Load() || slices.ContainsFunc(q.currentSources(), func(s *source) bool {
		return s.History().Left > 0 || !s.passing && int64(s.State().Remade) > q.history.remade.Load()
	})
}

// report logs a stream's progress, until the queue stops. A standby may begin to read at any time.
func (q *queue) report(s *source) {
	var told, begins time.Time
	for behind := false; ; {
		history := s.History()
		if !history.Begins.Equal(begins) && !history.Begins.IsZero() {
			begins = history.Begins
			q.log.Warn("history is not kept as far back as was asked for; reading from the oldest event", "oldest", begins)
		}
		pause := time.Second
		switch {
		case history.Left > 0:
			if time.Since(told) >= reportEvery {
				q.log.Info("reading history", "left", history.Left)
				told = time.Now()
			}
			behind, pause = true, lookEvery
		case behind:
			q.log.Info("caught up")
			behind = false
		}
		if s.passing && history.Left == 0 || !wait.For(q.taking, pause) {
			return
		}
	}
}

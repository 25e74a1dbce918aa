package dispatch

import (
	"log/slog"
	"slices"
)

// Governor is a queue's rate and breaker, as one Attempt sees them.
type Governor interface {
	// Starting is told for how many of the jobs handlers are about to run.
	Starting(n int)
	// Succeeded is told of each job that is handled.
	Succeeded()
	// Failed is told of each job whose handler has failed in a way that may pass.
	// It reports whether the breaker was open already.
	Failed(j *Job) (spared bool)
}

func (a *Attempt) announce() {
	n := 0
	for _, j := range a.jobs {
		if j.open && slices.ContainsFunc(j.candidates, j.takes.handler) {
			n++
		}
	}
	a.Governor.Starting(n)
}

// spare is the verdict on a failure behind an open breaker.
func (p *Pipeline) spare(j *Job) Verdict {
	p.logFailures(j, slog.LevelWarn, "message failed while the breaker is open, so it uses no attempt")
	p.keepWaiting(j, 0)
	delayQueue := ""
	if q := p.route; !q.InPlace && len(q.Retry) > 0 {
		delayQueue = q.RetryQueue(slices.Min(q.Retry))
	}
	return p.comeBack(j, Retried, delayQueue)
}

// breaksOff reports whether so many of a batch have failed on their own that the
// breaker opens. The rest is then put off, and not tried half by half.
func (a *Attempt) breaksOff() bool {
	limit := a.pipeline.route.Breaker.Failures
	return limit > 0 && a.failedInRow >= limit
}

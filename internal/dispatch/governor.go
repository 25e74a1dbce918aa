package dispatch

import (
	"slices"
	"time"
)

// Governor is a queue's rate and breaker, as one Attempt sees them.
type Governor interface {
	// Starting is told for how many of the jobs handlers are about to run.
	Starting(n int)
	// Succeeded is told of each job that is handled, unless the inbox has known it for a duplicate.
	Succeeded()
	// Failed is told of each job whose handler has failed in a way that may pass.
	// It keeps the job's [Past.FailingSince], and reports whether the failure opens the breaker.
	Failed(j *Job) (outage Outage, opens bool)
}

// Outage says how far a breaker puts a failure down to something other than the message.
type Outage uint8

// What a breaker knows of an outage.
const (
	NoOutage       Outage = iota
	PossibleOutage        // no message has succeeded that began with or after this one's first failed attempt
	KnownOutage           // the breaker was open already
)

func (a *Attempt) announce() {
	n := 0
	for _, j := range a.jobs {
		if j.open && slices.ContainsFunc(j.candidates, j.takes.handler) {
			n++
		}
	}
	a.Governor.Starting(n)
}

// spare is the verdict on a failure that uses no attempt. A message that has to keep its place is held for at least hold.
func (p *Pipeline) spare(j *Job, hold time.Duration) Verdict {
	p.keepWaiting(j, 0)
	delayQueue := ""
	if q := p.route; !q.InPlace && len(q.Retry) > 0 {
		delayQueue = q.RetryQueue(slices.Min(q.Retry))
	}
	v := p.comeBack(j, Retried, delayQueue)
	if !v.Settles() {
		v.Wait = max(v.Wait, hold)
	}
	return v
}

// breaksOff reports whether so many of a batch have failed on their own that the
// breaker opens. The rest is then put off, and not tried half by half.
func (a *Attempt) breaksOff() bool {
	limit := a.pipeline.route.Breaker.Failures
	return limit > 0 && a.failedInRow >= limit
}

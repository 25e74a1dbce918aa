package transport

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/nijn/nijn/internal/wait"
)

// remindEvery spaces the log lines about one lasting fault.
const remindEvery = 10 * time.Second

// Backoff spaces the attempts to mend one thing, and the complaints about it.
type Backoff struct {
	backoff  *backoff.ExponentialBackOff
	reminded time.Time
}

// NewBackoff begins with a short pause.
func NewBackoff() *Backoff {
	b := backoff.NewExponentialBackOff()
	// With its jitter the longest pause is under a second, so that work
	// resumes within two of the broker's return.
	b.InitialInterval, b.MaxInterval = 20*time.Millisecond, 600*time.Millisecond
	return &Backoff{backoff: b}
}

// Recovered starts afresh, unless what was mended at the given time broke again at once.
func (p *Backoff) Recovered(at time.Time) {
	if time.Since(at) > time.Second {
		p.backoff.Reset()
		p.reminded = time.Time{}
	}
}

// Remind reports whether it is time to log the fault again.
func (p *Backoff) Remind() bool {
	due := time.Since(p.reminded) > remindEvery
	if due {
		p.reminded = time.Now()
	}
	return due
}

// Wait reports whether it paused in full, before ctx ended.
func (p *Backoff) Wait(ctx context.Context) bool { return wait.For(ctx, p.backoff.NextBackOff()) }

package listener

import (
	"context"
	"time"

	"github.com/nijn/nijn/internal/delivery"
)

// Later, returned as a handler's error, brings its event or task back no sooner
// than d from now. That is no failure, and uses no attempt. Handlers that have
// succeeded do not run again, and the later steps of a chain wait.
//
// It may be wrapped. Joined to another error it is a failure, whose retry also
// waits for d. With zero or less the message comes back at once, or after 100 ms
// if it was also put off the time before. With more than 30 days it is parked.
// A command cannot wait, so its caller gets an error.
func Later(d time.Duration) error { return delivery.Later(d) }

// Now returns the time on the bus's clock, which a test can move forward.
// Outside a handler it is [time.Now].
func Now(ctx context.Context) time.Time {
	if d := delivery.From(ctx); d != nil && d.Clock != nil {
		return d.Clock.Now()
	}
	return time.Now()
}

package bus

import "time"

// Clock is the time by which messages are stamped, and by which they wait. The
// test bus has one that can be moved forward. Context deadlines do not follow it.
type Clock interface {
	Now() time.Time
	// At calls f, which must be quick, once Now has reached t. It never does so
	// on the caller's goroutine. stop reports whether it has prevented the call.
	At(t time.Time, f func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) At(t time.Time, f func()) func() bool {
	return time.AfterFunc(time.Until(t), f).Stop
}

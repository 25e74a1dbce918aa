// Package place keeps track of where a stream's reader is, and decides where
// the next one begins. Every driver goes through it, so they cannot disagree.
package place

import "time"

// Place is what a reader leaves for the next. Brokers store it as JSON.
type Place struct {
	Next int64 `json:"next"` // the first offset that is not settled
	Head int64 `json:"head"` // the first that was not handed out
	// Open lists the unsettled offsets below Head, as runs of first and end.
	// Without it, all from Next on count as unsettled.
	Open [][2]int64 `json:"open,omitempty"`
}

// Start is how a reader was started.
type Start struct {
	From time.Time `json:"from,omitzero"` // as in bus.Subscription
	At   time.Time `json:"started,omitzero"`
}

// sameFrom is how far apart two instances' From may be, and still mean the same.
const sameFrom = time.Minute

// GoesBackAfter reports whether a standby, on taking over, goes back to its From.
// It does only where a deploy has asked for history that has not been read.
func (s Start) GoesBackAfter(previous Start) bool {
	if s.From.IsZero() || s.At.Before(previous.At) {
		return false
	}
	return previous.From.IsZero() || s.From.Before(previous.From.Add(-sameFrom))
}

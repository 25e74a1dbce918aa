package intake

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
)

// entry is one delivery, from its arrival until it is settled or lost. The
// scheduler's mutex guards it, but while it is running, job, past, verdict and its note are its worker's.
type entry struct {
	*bus.Delivery
	source *source
	state  state
	lost   bool // it is running, and the broker has taken it back

	older, newer *entry // in order of arrival
	// pinned says that a goroutine may look at it after it is over, so it is not used again.
	pinned bool

	// Entries of one line run one at a time, in order.
	line   line
	inLine bool
	behind *entry

	// aside says that it has come before its time, and waits in no line and in no worker's place.
	aside bool

	needsMark bool
	noted     marks.Key // set if the marks may have a note on it
	noting    bool      // which has yet to be stored, so it is not given back
	mark      marks.Key // set while it is marked
	finding   marks.Finding

	job     dispatch.Job
	past    dispatch.Past
	verdict dispatch.Verdict
	worker  *worker            // while it is running
	due     time.Time          // of its next run, by the bus's clock, while it is held
	endHold context.CancelFunc // the same
}

type state uint8

const (
	waiting state = iota
	running
	held  // until a retry in place, or the time that it was put off to
	stuck // it goes back when the host has stopped, and its line waits for that
	over
)

// line is a partition's key, or else a message's id and a checksum of its body.
type line struct {
	key string
	sum uint64
}

// passesOnPast reports whether the next instance may leave out the handlers that have succeeded here.
func (e *entry) passesOnPast() bool {
	return len(e.past.Handled) > 0 && e.ID != "" && !e.source.repeats
}

// runsAlone reports whether it has to run with no other beside it, to show whether it is what kills the process.
func (e *entry) runsAlone() bool { return e.finding.Suspect() && !e.finding.Lethal() }

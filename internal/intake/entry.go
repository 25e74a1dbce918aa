package intake

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
)

// entry is one delivery, from its arrival until it is settled or lost. The
// scheduler's mutex guards it, but while it is running, past and verdict are its worker's.
type entry struct {
	*bus.Delivery
	source *source
	state  state
	lost   bool // it is running, and the broker has taken it back

	// Entries of one line run one at a time, in order.
	line   line
	inLine bool
	behind *entry

	needsMark bool
	mark      marks.Key // set while it is marked
	finding   marks.Finding

	past    dispatch.Past
	verdict dispatch.Verdict
	worker  *worker            // while it is running
	due     time.Time          // of its next attempt, while it is held
	endHold context.CancelFunc // the same
}

type state uint8

const (
	waiting state = iota
	running
	held  // until a retry in place
	stuck // it goes back when the host has stopped, and its line waits for that
	over
)

// line is a partition's key, or else a message's id and a checksum of its body.
type line struct {
	key string
	sum uint64
}

var seed = maphash.MakeSeed()

func (q *queue) newEntry(s *source, d *bus.Delivery) *entry {
	e := &entry{Delivery: d, source: s, needsMark: q.marks != nil && (d.Redelivered || s.suspicious)}
	switch {
	case q.route.Partitioned:
		e.line.key, e.inLine = q.pipeline.PartitionKey(&d.Message), true
	case q.route.Concurrency > 1:
		// Messages with no id may be alike and yet distinct. They form a line only behind one that is lost.
		e.line, e.inLine = line{d.ID, maphash.Bytes(seed, d.Body)}, d.ID != ""
	}
	return e
}

// runsAlone reports whether a death has to be laid at this entry's door, and at no other.
func (e *entry) runsAlone() bool { return e.finding.Suspect() && !e.finding.Lethal() }

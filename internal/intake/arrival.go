package intake

import (
	"hash/maphash"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/intake/marks"
)

// arrival is a delivery with its line, which is worked out before the scheduler is locked.
type arrival struct {
	*bus.Delivery
	line line
	// finding is set if reading its partition key kills the process.
	finding marks.Finding
	// notBefore is set if it has been put off, and has come early.
	notBefore time.Time
}

var seed = maphash.MakeSeed()

// findLines fills in each arrival's line, and the time before which it must not run.
func (q *queue) findLines(from *source, arrivals []arrival) {
	var risky []*arrival
	for i := range arrivals {
		a := &arrivals[i]
		if t, early := q.pipeline.NotBefore(&a.Message); early {
			a.notBefore = t
		}
		switch {
		case q.route.Partitioned && q.marks != nil && (a.Redelivered || from.suspicious) && q.pipeline.KeyRunsUserCode():
			risky = append(risky, a)
		case q.route.Partitioned:
			a.line.key = q.pipeline.PartitionKey(&a.Message)
		case q.slots > 1 || q.route.Breaker.Failures > 0:
			a.line = line{a.ID, maphash.Bytes(seed, a.Body)}
		}
	}
	if risky != nil {
		q.readKeysMarked(risky)
	}
}

// readKeysMarked treats the decoding of returned messages as a run, with marks
// of its own, since a method such as UnmarshalJSON can kill the process too.
func (q *queue) readKeysMarked(arrivals []*arrival) {
	keys := make([]marks.Key, len(arrivals))
	for i, a := range arrivals {
		keys[i] = "key of " + marks.KeyOf(&a.Message)
	}
	findings := q.marks.Mark(q.working, keys)
	for i, a := range arrivals {
		if !findings[keys[i]].Suspect() {
			a.line.key = q.pipeline.PartitionKey(&a.Message)
		}
	}
	q.marks.Withdraw(q.working, keys)
	for i, a := range arrivals {
		switch f := findings[keys[i]]; {
		case f.Lethal():
			a.finding = f
		case f.Suspect() && q.beginAlone(keys[i], f):
			a.line.key = q.pipeline.PartitionKey(&a.Message)
			q.endAlone()
		}
	}
}

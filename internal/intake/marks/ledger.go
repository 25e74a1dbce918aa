package marks

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

const (
	version = 1

	// keepMarks is how long a dead process's marks count, since they last served as evidence.
	keepMarks = 24 * time.Hour
	// keepWithdrawn outlasts any older record of the same process that is still on its way.
	keepWithdrawn = 10 * time.Minute
	maxRecords    = 64
	// estate stands for a process. Its record has the notes of those for which there was no room.
	estate = "estate"
)

// ledger is one entry of a marks queue. Later releases read it: add fields
// freely, and raise the version only for a change that this one would misread.
type ledger struct {
	Version int               `json:"version"`
	Records map[string]record `json:"records,omitempty"` // by process
}

// record is what one process has in hand. Its newest replaces all earlier ones.
type record struct {
	Sequence int64     `json:"sequence"`
	Time     time.Time `json:"time"`
	// Program tells a repaired service from the one that died.
	Program string `json:"program"`

	InHand []Key `json:"inHand,omitempty"`
	// Alone is running with no other message beside it.
	Alone Key `json:"alone,omitempty"`
	// Replaying says that the process is replaying the audit log, which keeps no trace of what was read.
	Replaying bool `json:"replaying,omitempty"`
	// Handled is left by a clean stop: for a message that is not done, the handlers that need not run again.
	Handled map[Key][]string `json:"handled,omitempty"`
	// Notes are on the messages that have waited in place here. They hold whether or not the process lives.
	Notes map[Key]Note `json:"notes,omitempty"`
	// TimedOut holds the messages whose runs have outlasted the ack timeout, which is given in nanoseconds.
	TimedOut map[Key]time.Duration `json:"timedOut,omitempty"`
}

func (r *record) isWithdrawn() bool {
	return len(r.InHand)+len(r.Handled)+len(r.Notes)+len(r.TimedOut) == 0 && r.Alone == "" && !r.Replaying
}

func (l ledger) encode() []byte {
	l.Version = version
	entry, _ := json.Marshal(l) // it holds nothing that JSON cannot
	return entry
}

// merge keeps each process's newest record. An entry that cannot be read is
// dropped, which costs at most a few more deaths.
func merge(entries [][]byte, now time.Time) ledger {
	records := map[string]record{}
	for _, entry := range entries {
		var l ledger
		if json.Unmarshal(entry, &l) != nil || l.Version != version {
			continue
		}
		for process, r := range l.Records {
			if have, ok := records[process]; !ok || r.Sequence > have.Sequence || r.Sequence == have.Sequence && r.Time.After(have.Time) {
				records[process] = r
			}
		}
	}
	for process, r := range records {
		if now.Sub(r.Time) > keepMarks {
			// Only its notes can have kept it this long, and they alone still count.
			records[process] = record{Sequence: r.Sequence, Time: r.Time, Notes: r.Notes}
		}
	}
	maps.DeleteFunc(records, func(_ string, r record) bool { return now.After(r.expiry()) })
	if extra := len(records) - maxRecords; extra > 0 {
		evict(records, extra, now)
	}
	return ledger{Records: records}
}

// evict removes the n records whose marks expire first. Their notes go to the estate.
func evict(records map[string]record, n int, now time.Time) {
	heir := record{Sequence: records[estate].Sequence + 1, Time: now, Notes: map[Key]Note{}}
	leastWanted := slices.SortedFunc(maps.Keys(records), func(a, b string) int {
		return records[a].marksExpiry().Compare(records[b].marksExpiry())
	})
	leastWanted = slices.DeleteFunc(leastWanted, func(process string) bool { return process == estate })
	for _, process := range append(leastWanted[:n], estate) {
		for key, note := range records[process].Notes {
			if now.Sub(note.Until) <= keepMarks && note.Until.After(heir.Notes[key].Until) {
				heir.Notes[key] = note
			}
		}
		delete(records, process)
	}
	if len(heir.Notes) > 0 {
		records[estate] = heir
	}
}

func (r record) marksExpiry() time.Time {
	if r.isWithdrawn() {
		return r.Time.Add(keepWithdrawn)
	}
	return r.Time.Add(keepMarks)
}

func (r record) expiry() time.Time {
	last := r.marksExpiry()
	for _, n := range r.Notes {
		if end := n.Until.Add(keepMarks); end.After(last) {
			last = end
		}
	}
	return last
}

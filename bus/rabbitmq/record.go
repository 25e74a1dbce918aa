package rabbitmq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	recordName    = "nijn.Position"
	recordVersion = 1

	// suspectSpan is how far a reader may have got past its last record.
	suspectSpan = 2 * saveAfter
	// maxLethal keeps a record small.
	maxLethal = 1000
)

// record is a reader's place in a stream, as the position queue keeps it.
// Later releases read it: add fields freely, and raise the version only for a
// change that this release would misread.
type record struct {
	Version int `json:"version"`
	// Term counts the take-overs and Sequence the records of one. Offsets cannot
	// order records, since a reader may go back; nor can their arrival, since one
	// may still be under way from a reader that has lost its turn.
	Term     int64 `json:"term"`
	Sequence int64 `json:"sequence"`

	Reader string    `json:"reader"`
	From   time.Time `json:"from,omitzero"`
	// Marker tells the stream from a later one of the same name.
	Marker marker `json:"marker"`

	Next int64 `json:"next"` // the first offset that is not settled
	Head int64 `json:"head"` // the first that was not handed out

	// Running is false only in the last record of a reader that closed cleanly.
	Running bool `json:"running,omitzero"`
	// Alone says that the message at Next is in hand, and no other.
	Alone     bool      `json:"alone,omitzero"`
	Suspicion suspicion `json:"suspicion,omitzero"`
	// Lethal is kept until a clean close, for readers that go back at each start.
	Lethal []int64 `json:"lethal,omitempty"`
}

// suspicion is a range of offsets that readers have died in, and none has passed.
type suspicion struct {
	First  int64 `json:"first"`
	End    int64 `json:"end"`
	Deaths int   `json:"deaths"`
	// Strikes are the deaths with only the message at First in hand.
	Strikes int `json:"strikes"`
}

func parseRecord(body []byte) (record, error) {
	var r record
	if err := json.Unmarshal(body, &r); err != nil {
		return record{}, fmt.Errorf("its record is unreadable (%w); purge the queue to read the stream from its oldest message", err)
	}
	if r.Version != recordVersion {
		return record{}, fmt.Errorf("its record has version %d, and this release reads version %d; upgrade nijn, "+
			"or purge the queue to read the stream from its oldest message", r.Version, recordVersion)
	}
	return r, nil
}

func (r *record) newerThan(other *record) bool {
	return cmp.Or(cmp.Compare(r.Term, other.Term), cmp.Compare(r.Sequence, other.Sequence)) > 0
}

// countDeath notes that the record's writer ended uncleanly, in a stream that now ends at end.
func (r *record) countDeath(end int64) {
	s := &r.Suspicion
	if r.Alone {
		if s.First != r.Next {
			s.First, s.Strikes = r.Next, 0
		}
		if s.Strikes++; s.Strikes >= lethalAfter-aloneAfter && !slices.Contains(r.Lethal, r.Next) {
			r.Lethal = append(r.Lethal[max(0, len(r.Lethal)+1-maxLethal):], r.Next)
		}
		return
	}
	// A reader that went back may have died, of something else, long before the range.
	if s.Deaths == 0 || r.Head+suspectSpan < s.First {
		*s = suspicion{First: r.Next}
	}
	if r.Next < s.First {
		s.First, s.Strikes = r.Next, 0
	}
	s.End = max(s.End, min(r.Head+suspectSpan, end))
	s.Deaths++
}

// covers reports whether the message at offset has to run alone.
func (s suspicion) covers(offset int64) bool {
	return s.Deaths >= aloneAfter && s.First <= offset && offset < s.End
}

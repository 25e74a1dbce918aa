package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/place"
)

const (
	recordName    = "nijn.Position"
	recordVersion = 1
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

	Reader string `json:"reader"`
	place.Start
	// Marker tells the stream from a later one of the same name.
	Marker marker `json:"marker"`
	place.Place

	// Running is false only in the last record of a reader that closed cleanly.
	Running bool `json:"running,omitzero"`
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

func (r *record) store(ctx context.Context, publish func(context.Context, bus.Message) error) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return publish(ctx, bus.Message{Name: recordName, ContentType: "application/json", Body: body})
}

func (r *record) newerThan(other *record) bool {
	return cmp.Or(cmp.Compare(r.Term, other.Term), cmp.Compare(r.Sequence, other.Sequence)) > 0
}

package stream

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/driver/place"
)

// Brokers hold records in this form, so every release has to read it.
const storedRecord = `{"version":1,"term":2,"sequence":3,"reader":"r","from":"2020-01-01T00:00:00.000000001Z",` +
	`"marker":{"id":"m","offset":9},"next":4,"head":5,"running":true,"alone":true,` +
	`"suspicion":{"first":4,"end":8,"deaths":2,"strikes":1},"lethal":[1]}`

func TestARecordOfTheFirstReleaseIsRead(t *testing.T) {
	want := record{
		Version: 1, Term: 2, Sequence: 3, Reader: "r", Start: place.Start{From: time.Date(2020, 1, 1, 0, 0, 0, 1, time.UTC)},
		Marker: marker{"m", 9}, Place: place.Place{Next: 4, Head: 5}, Running: true,
	}
	if got, err := parseRecord([]byte(storedRecord)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("parseRecord = %+v, %v, want %+v", got, err, want)
	}
}

func TestRecordKeepsItsForm(t *testing.T) {
	const stored = `{"version":1,"term":2,"sequence":3,"reader":"r","from":"2020-01-01T00:00:00Z","started":"2021-01-01T00:00:00Z",` +
		`"marker":{"id":"m","offset":9},"next":4,"head":8,"open":[[4,6]],"running":true}`
	read, err := parseRecord([]byte(stored))
	if got, _ := json.Marshal(read); err != nil || string(got) != stored {
		t.Errorf("read and written again = %s, %v, want %s", got, err, stored)
	}
}

package rabbitmq

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// Brokers hold records in this form, so every release has to read it.
const storedRecord = `{"version":1,"term":2,"sequence":3,"reader":"r","from":"2020-01-01T00:00:00.000000001Z",` +
	`"marker":{"id":"m","offset":9},"next":4,"head":5,"running":true,"alone":true,` +
	`"suspicion":{"first":4,"end":8,"deaths":2,"strikes":1},"lethal":[1]}`

func TestRecordKeepsItsForm(t *testing.T) {
	want := record{
		Version: 1, Term: 2, Sequence: 3, Reader: "r", From: time.Date(2020, 1, 1, 0, 0, 0, 1, time.UTC),
		Marker: marker{"m", 9}, Next: 4, Head: 5, Running: true, Alone: true,
		Suspicion: suspicion{4, 8, 2, 1}, Lethal: []int64{1},
	}
	if got, err := parseRecord([]byte(storedRecord)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("parseRecord = %+v, %v, want %+v", got, err, want)
	}
	if got, err := json.Marshal(want); err != nil || string(got) != storedRecord {
		t.Errorf("Marshal = %s, %v, want %s", got, err, storedRecord)
	}
}

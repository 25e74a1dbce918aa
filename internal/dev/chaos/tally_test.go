package chaos

import (
	"encoding/binary"
	"io"
	"os"
	"time"
)

// tally is the ledger as the test has read it so far.
type tally struct {
	file    *os.File
	partial []byte

	count      [kinds]int
	events     map[int64]eventState
	unhandled  int // confirmed, and not yet handled
	duplicates int
	reruns     int // of commands
	commands   map[int64]bool
	longest    time.Duration // of the calls
	late       int

	newest    map[source]int64  // the latest Sent
	handledAt map[int32][]int64 // by process, ascending
}

type eventState struct{ confirmed, handled bool }

type source struct {
	pid  int32
	kind kind
}

func newTally(file *os.File) *tally {
	return &tally{
		file: file, events: map[int64]eventState{}, commands: map[int64]bool{},
		newest: map[source]int64{}, handledAt: map[int32][]int64{},
	}
}

func (t *tally) update() error {
	fresh, err := io.ReadAll(t.file)
	if err != nil {
		return err
	}
	t.partial = append(t.partial, fresh...)
	entries := make([]entry, len(t.partial)/entrySize)
	used, err := binary.Decode(t.partial, binary.LittleEndian, entries)
	t.partial = t.partial[used:]
	for _, e := range entries {
		t.add(e)
	}
	return err
}

func (t *tally) add(e entry) {
	t.count[e.Kind]++
	from := source{e.PID, e.Kind}
	t.newest[from] = max(t.newest[from], e.Sent)
	switch state := t.events[e.N]; e.Kind {
	case confirmed:
		if !state.handled {
			t.unhandled++
		}
		t.events[e.N] = eventState{true, state.handled}
	case handled:
		if state.handled {
			t.duplicates++
		} else if state.confirmed {
			t.unhandled--
		}
		t.events[e.N] = eventState{state.confirmed, true}
		t.handledAt[e.PID] = append(t.handledAt[e.PID], e.At)
	case served:
		if t.commands[e.N] {
			t.reruns++
		}
		t.commands[e.N] = true
	case answered, unanswered, wrong:
		took := time.Duration(e.At - e.Sent)
		t.longest = max(t.longest, took)
		if took > callDeadline+allowance {
			t.late++
		}
	}
}

// did reports whether an actor has recorded each kind for a message sent after since.
func (t *tally) did(a *actor, since time.Time, kinds ...kind) bool {
	for _, k := range kinds {
		if t.newest[source{int32(a.PID()), k}] <= since.UnixNano() {
			return false
		}
	}
	return true
}

// longestPause is the longest that a service went without handling an event,
// from since until the last one that it handled.
func (t *tally) longestPause(a *actor, since time.Time) (pause time.Duration) {
	last := since.UnixNano()
	for _, at := range t.handledAt[int32(a.PID())] {
		if at > last {
			pause, last = max(pause, time.Duration(at-last)), at
		}
	}
	return pause
}

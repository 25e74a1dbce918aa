package marks

import (
	"context"
	"maps"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// notePatience is how long a patient Mark waits for a broker that is slow, but neither away nor in an alarm.
const notePatience = 30 * time.Second

// Note is what a message that waits in place cannot carry to the next process that gets it.
type Note struct {
	// Handled names the handlers that need not run again.
	Handled []string `json:"handled,omitempty"`
	// NotBefore is when it may run, by the bus's clock.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Until is when the wait will be over, by the system's.
	Until time.Time `json:"until"`
}

// Leave makes a note on a message. Mark finds it for other processes once StoreNotes or Close has returned.
func (k *Book) Leave(key Key, n Note) {
	k.change(func() {
		k.notes[key] = n
		k.notesLeft++
	})
}

// StoreNotes waits until the notes that were left before are stored. Callers that wait together share one write.
func (k *Book) StoreNotes(ctx context.Context) {
	var number int64
	k.change(func() { number = k.notesLeft })
	k.storing <- struct{}{}
	defer func() { <-k.storing }()
	if number > k.notesWritten {
		k.change(func() { k.notesWritten = k.notesLeft })
		_ = k.writeBriefly(ctx) // the background writer tries again
	}
}

// Drop withdraws the note on a message that is settled, and does not wait.
func (k *Book) Drop(key Key) {
	k.change(func() {
		_, noted := k.notes[key]
		if delete(k.notes, key); noted && len(k.notes) == 0 {
			wait.Signal(k.stale)
		}
	})
}

// writeForMark reports whether it has written, and so read the others' notes.
func (k *Book) writeForMark(ctx context.Context) bool {
	for end := time.Now().Add(notePatience); k.writeBriefly(ctx) != nil; {
		var gaveUp bool
		k.change(func() {
			k.gaveUp = k.gaveUp || time.Now().After(end)
			gaveUp = k.gaveUp
		})
		if !k.Patient || gaveUp || k.bus.Health() != nil || !wait.For(ctx, lookEvery) {
			return false
		}
	}
	return true
}

// lastNotes is what can be said of keys with no new reading.
func (k *Book) lastNotes(keys []Key) map[Key]Finding {
	findings := make(map[Key]Finding, len(keys))
	for _, key := range keys {
		findings[key] = Finding{}
	}
	k.change(func() { addNotes(findings, k.others) })
	return findings
}

// currentNotes returns a copy. The caller holds the mutex.
func (k *Book) currentNotes() map[Key]Note {
	maps.DeleteFunc(k.notes, func(_ Key, n Note) bool { return time.Since(n.Until) > keepMarks })
	return maps.Clone(k.notes)
}

package marks

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestANoteOutlivesItsProcessUntilItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, due := newBus(t), time.Now().Add(10*keepMarks)
		dead, _ := start(t, b)
		dead.Mark(t.Context(), []Key{"m"})
		dead.Leave("m", Note{Handled: []string{"first"}, NotBefore: due, Until: due})
		dead.StoreNotes(t.Context())
		die(dead)
		find := func() Finding {
			book, _ := start(t, b)
			defer book.Close(t.Context(), nil)
			return book.Mark(t.Context(), []Key{"m"})["m"]
		}

		time.Sleep(9 * keepMarks)
		if f := find(); !f.NotBefore.Equal(due) || len(f.Handled) != 1 || f.Deaths != 0 {
			t.Errorf("before its time the finding is %+v, want the note, and no death from so long ago", f)
		}
		time.Sleep(3 * keepMarks)
		if f := find(); !f.NotBefore.IsZero() {
			t.Errorf("long after its time the finding is %+v, want none", f)
		}
	})
}

func TestTheNotesOfManyProcessesCrowdOutNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, due := newBus(t), time.Now().Add(30*keepMarks)
		var keys []Key
		for i := range maxRecords + 10 {
			book, _ := start(t, b)
			keys = append(keys, Key(strconv.Itoa(i)))
			book.Leave(keys[i], Note{NotBefore: due, Until: due})
			book.Close(t.Context(), nil)
			time.Sleep(time.Hour)
		}
		dead, _ := start(t, b)
		dead.Mark(t.Context(), []Key{"killer"})
		die(dead)

		book, _ := start(t, b)
		findings := book.Mark(t.Context(), append(keys, "killer"))
		if deaths := findings["killer"].Deaths; deaths != 1 {
			t.Errorf("it finds %d deaths, want 1", deaths)
		}
		for _, key := range keys {
			if !findings[key].NotBefore.Equal(due) {
				t.Fatalf("the note of process %s is gone", key)
			}
		}
	})
}

func TestAPatientBookWaitsOnceForNotesThatItCannotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, due := newBus(t), time.Now().Add(time.Hour)
		heir, cut := start(t, b)
		heir.Patient = true
		first, _ := start(t, b)
		first.Leave("m", Note{NotBefore: due, Until: due})
		first.StoreNotes(t.Context())
		find := func() (took time.Duration) {
			began := time.Now()
			if f := heir.Mark(t.Context(), []Key{"m"})["m"]; !f.NotBefore.Equal(due) {
				t.Errorf("the finding is %+v, want the note", f)
			}
			return time.Since(began)
		}

		cut.Store(true)
		time.AfterFunc(10*time.Second, func() { cut.Store(false) })
		find()
		cut.Store(true)
		find()
		if took := find(); took > 0 {
			t.Errorf("Mark took %v though it had given up before, want it to go by what it last read", took)
		}
	})
}

package marks

import (
	"context"
	"log"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

const queue = "q.marks"

func newBus(t *testing.T) *testbus.Bus {
	b := testbus.New()
	if err := b.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: queue, Kind: bus.Quorum, Ordered: true}}}); err != nil {
		t.Fatal(err)
	}
	return b
}

// cuttable is a way to the broker that can be cut.
type cuttable struct {
	bus.Bus
	cut atomic.Bool
}

func (p *cuttable) Compact(ctx context.Context, queue string, entry []byte, merge func([][]byte) []byte) error {
	if p.cut.Load() {
		return bus.ErrUnavailable
	}
	return p.Bus.Compact(ctx, queue, entry, merge)
}

func start(t *testing.T, b bus.Bus) (book *Book, cut *atomic.Bool) {
	way := &cuttable{Bus: b}
	book, err := Open(t.Context(), way, queue, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { book.Close(context.Background(), nil) })
	return book, &way.cut
}

// die ends a process without a word.
func die(book *Book) {
	book.stop()
	<-book.stopped
}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "marks")
	if err == nil {
		err = os.Setenv("TMPDIR", dir) // for the entries of those that are cut off
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func TestWhatCountsAsADeath(t *testing.T) {
	for _, tc := range []struct {
		name string
		end  func(book *Book, cut *atomic.Bool)
		want Finding
	}{
		{"silence", func(book *Book, _ *atomic.Bool) { die(book) }, Finding{Deaths: 2}},
		{"a clean stop", func(book *Book, _ *atomic.Bool) { book.Close(context.Background(), nil) }, Finding{}},
		{"a copy that is still running", func(*Book, *atomic.Bool) {}, Finding{}},
		{"a stop while cut off", func(book *Book, cut *atomic.Bool) {
			cut.Store(true)
			book.Close(context.Background(), nil)
		}, Finding{}},
		{"a long outage", func(book *Book, cut *atomic.Bool) {
			cut.Store(true)
			book.Unmark("m", false)
		}, Finding{}},
		{"a lost connection", func(book *Book, cut *atomic.Bool) {
			cut.Store(true)
			book.Unmark("m", false)
			time.AfterFunc(grace/2, func() { cut.Store(false) })
		}, Finding{}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBus(t)
				for range 3 {
					book, cut := start(t, b)
					book.Mark(t.Context(), []Key{"m"})
					tc.end(book, cut)
				}
				book, _ := start(t, b)
				got := book.Mark(t.Context(), []Key{"m", "other"})
				if got["m"].Suspect() != tc.want.Suspect() || tc.want.Suspect() && got["m"].Deaths != tc.want.Deaths || got["other"].Deaths != 0 {
					t.Errorf("findings = %+v, want %+v for m alone", got, tc.want)
				}
			})
		})
	}
}

// The first is never parked in time, so it is in hand at each of the second's deaths too.
func TestEachOfTwoKillersIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, killers, deaths := newBus(t), []Key{"first", "second"}, 0
		for ; deaths <= 10; deaths++ {
			book, _ := start(t, b)
			findings := book.Mark(t.Context(), killers)
			next := slices.IndexFunc(killers, func(key Key) bool { return !findings[key].Lethal() })
			if next < 0 {
				break
			}
			if findings[killers[next]].Suspect() {
				book.SetAlone(t.Context(), killers[next])
			}
			die(book)
		}
		if deaths != 7 {
			t.Errorf("it took %d deaths with marks, want 4 for the first and 3 for the second", deaths)
		}
	})
}

func TestWeighing(t *testing.T) {
	died := func(alone Key, inHand ...Key) record { return record{Program: "p", InHand: inHand, Alone: alone} }
	for _, tc := range []struct {
		name            string
		records         []record
		suspect, lethal bool
	}{
		{"one death", []record{died("", "m")}, false, false},
		{"two deaths", []record{died("", "m", "n"), died("", "m", "n")}, true, false},
		{"one of them alone", []record{died("", "m"), died("", "m"), died("m", "m")}, true, false},
		{"two of them alone", []record{died("", "m"), died("m", "m"), died("m", "m")}, true, true},
		{"a neighbour has killed alone", []record{died("", "m", "n"), died("", "m", "n"), died("n", "m", "n")}, false, false},
		{"and then another death", []record{died("", "m", "n"), died("n", "n"), died("", "m")}, true, false},
		{"another build", []record{{Program: "old", InHand: []Key{"m"}, Alone: "m"}, {Program: "old", InHand: []Key{"m"}, Alone: "m"}}, false, false},
	} {
		others := map[string]record{}
		for i, r := range tc.records {
			others[strconv.Itoa(i)] = r
		}
		findings, _ := weigh(others, "p", []Key{"m"})
		if f := findings["m"]; f.Suspect() != tc.suspect || f.Lethal() != tc.lethal {
			t.Errorf("%s: finding = %+v, want suspect %v and lethal %v", tc.name, f, tc.suspect, tc.lethal)
		}
	}
}

// Brokers hold entries in this form, so every release has to read it.
const storedEntry = `{"version":1,"records":{"a":{"sequence":2,"time":"2020-01-01T00:00:00Z","program":"p",` +
	`"inHand":["m"],"alone":"m","replaying":true,"handled":{"n":["First"]}}}}`

func TestMerging(t *testing.T) {
	written := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	withdrawal := func(sequence int64) string {
		return string(ledger{Records: map[string]record{"a": {Sequence: sequence, Time: written}}}.encode())
	}
	for _, tc := range []struct {
		name    string
		entries []string
		age     time.Duration
		want    string
	}{
		{"the stored form", []string{storedEntry}, 0, storedEntry},
		{"an older record that comes late", []string{storedEntry, withdrawal(1)}, 0, storedEntry},
		{"a withdrawal", []string{withdrawal(3), storedEntry}, 0, withdrawal(3)},
		{"an old withdrawal", []string{withdrawal(3)}, 2 * keepWithdrawn, `{"version":1}`},
		{"old marks", []string{storedEntry}, 2 * keepMarks, `{"version":1}`},
		{"what cannot be read", []string{"", "[", `{"version":2,"records":{"b":{}}}`, storedEntry}, 0, storedEntry},
	} {
		var entries [][]byte
		for _, entry := range tc.entries {
			entries = append(entries, []byte(entry))
		}
		if got := string(merge(entries, written.Add(tc.age)).encode()); got != tc.want {
			t.Errorf("%s: merged into %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestAKeySurvivesACopyButNoRetry(t *testing.T) {
	m := bus.Message{Exchange: "nijn", RoutingKey: "a", ID: "1", Expiration: "5", Body: []byte("{}")}
	for name, tc := range map[string]struct {
		add  bus.Headers
		same bool
	}{
		"a copy":              {nil, true},
		"a retry":             {bus.Headers{bus.HeaderAttempts: int64(1)}, false},
		"an operator's retry": {bus.Headers{bus.HeaderParkedAt: int64(1)}, false},
	} {
		if moved, err := m.Forward("q", tc.add); err != nil || (KeyOf(&moved) == KeyOf(&m)) != tc.same {
			t.Errorf("%s has key %s (%v) and the original %s; want the same: %v", name, KeyOf(&moved), err, KeyOf(&m), tc.same)
		}
	}
}

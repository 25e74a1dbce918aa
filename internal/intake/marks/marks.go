// Package marks tells a message that kills its process from one that has only come back.
//
// The broker returns messages for many reasons, and never says which. So before
// a process runs a returned message, it stores a mark, and it withdraws that once
// the message is out of its hands. A process that has only lost its connection
// does so as soon as it is back, or through another that shares its TMPDIR. The marks that stay are those of the dead.
//
// Start with [Open]. Marks are evidence and no more: if they cannot be stored,
// messages run without them.
package marks

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// A process that has marks writes them again at each heartbeat. They count once it has been silent for the grace.
	heartbeat, grace = time.Second, 3 * time.Second
	lookEvery        = 250 * time.Millisecond
	// writeTimeout is how long a message waits for its mark.
	writeTimeout = 2 * time.Second
	maxTimeouts  = 256
	// writeEvery spaces the writes that nothing waits for.
	writeEvery = 50 * time.Millisecond
)

// Book is one process's marks on one queue. It is safe for concurrent use.
type Book struct {
	// Patient, set before any Mark, says that messages wait in place, so that a note may be all that keeps one from running early.
	Patient bool

	bus     bus.Bus
	queue   string
	log     *slog.Logger
	process string

	writing chan struct{} // holds a token during a write
	stale   chan struct{} // asks the background writer for one
	stop    context.CancelFunc
	stopped chan struct{}
	hasFile bool // its last entry is in a file; who writes has this

	storing      chan struct{} // holds a token for the caller of StoreNotes whose turn it is to write
	notesWritten int64         // what notesLeft was at the last of those writes

	mu        sync.Mutex
	inHand    map[Key]int
	notes     map[Key]Note
	notesLeft int64 // counts the calls of Leave
	mine      record
	stored    bool // the queue may hold marks of this process
	failing   bool // the last write failed, so no message waits for the next
	gaveUp    bool // and a patient Mark has waited in vain since the last that did not
	others    map[string]record
	seen      map[edition]time.Time // when each of the others' records was first read
	cited     []string              // the processes whose records the next write keeps from expiring
}

// edition tells one record of a process from its others.
type edition struct {
	process  string
	sequence int64
}

// Open returns the book that is kept in queue. It fails only if the broker
// refuses that queue to this user. The caller closes it.
func Open(ctx context.Context, b bus.Bus, queue string, log *slog.Logger) (*Book, error) {
	k := &Book{
		bus: b, queue: queue, log: log, process: rand.Text(), inHand: map[Key]int{}, notes: map[Key]Note{},
		writing: make(chan struct{}, 1), storing: make(chan struct{}, 1), stale: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	if err := k.writeBriefly(ctx); errors.Is(err, bus.ErrRefused) {
		return nil, err
	}
	var life context.Context
	life, k.stop = context.WithCancel(context.Background())
	go k.keepWriting(life)
	return k, nil
}

// Mark stores that these messages are in hand, and returns what is known
// against them. Where that makes one a suspect, it first waits out the grace.
// Each other key is marked until it is given to Unmark.
func (k *Book) Mark(ctx context.Context, keys []Key) map[Key]Finding {
	k.change(func() {
		for _, key := range keys {
			k.inHand[key]++
		}
	})
	first := map[string]int64{}
	for k.writeForMark(ctx) {
		findings, certain := k.weigh(keys, first)
		if certain {
			k.unmarkSuspects(ctx, findings)
			return findings
		}
		wait.For(ctx, lookEvery)
	}
	return k.lastNotes(keys)
}

// unmarkSuspects keeps another message's killing from being put down to a
// suspect, which runs alone or not at all.
func (k *Book) unmarkSuspects(ctx context.Context, findings map[Key]Finding) {
	found := false
	k.change(func() {
		for key, f := range findings {
			if f.Suspect() {
				found = true
				delete(k.inHand, key)
			}
		}
	})
	if found {
		_ = k.writeBriefly(ctx) // the background writer tries again
	}
}

// weigh leaves out the processes that have written since first, in which it notes their sequences. Those are alive.
func (k *Book) weigh(keys []Key, first map[string]int64) (_ map[Key]Finding, certain bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	silent := map[string]record{}
	for process, r := range k.others {
		if first[process] = cmp.Or(first[process], r.Sequence); first[process] == r.Sequence {
			silent[process] = r
		}
	}
	findings, witnesses := weigh(silent, program(), keys)
	addNotes(findings, k.others)
	k.cited = witnesses
	return findings, !slices.ContainsFunc(witnesses, func(process string) bool {
		return time.Since(k.seen[edition{process, silent[process].Sequence}]) < grace
	})
}

// Unmark withdraws a mark, and does not wait. That of a message that is settled
// can do no harm, so it may stay until the next write.
func (k *Book) Unmark(key Key, settled bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.inHand[key]--; k.inHand[key] <= 0 {
		delete(k.inHand, key)
	}
	if k.mine.Alone == key && !settled {
		k.mine.Alone = ""
	}
	if !settled || len(k.inHand) == 0 {
		wait.Signal(k.stale)
	}
}

// Withdraw is Unmark for messages that have yet to run. It waits, so that their deaths are not put down to these marks.
func (k *Book) Withdraw(ctx context.Context, keys []Key) {
	for _, key := range keys {
		k.Unmark(key, true)
	}
	_ = k.writeBriefly(ctx) // the background writer tries again
}

// SetAlone stores that a suspect is running with no other beside it, or with "", that none is.
func (k *Book) SetAlone(ctx context.Context, key Key) {
	k.change(func() { k.mine.Alone = key })
	_ = k.writeBriefly(ctx) // the background writer tries again
}

// BeginReplay stores that a replay is under way. It reports whether another may
// have died, in which case each replayed event counts as returned.
func (k *Book) BeginReplay(ctx context.Context) (suspicious bool) {
	k.change(func() { k.mine.Replaying = true })
	_ = k.writeBriefly(ctx) // as in SetAlone
	k.change(func() {
		for _, r := range k.others {
			suspicious = suspicious || r.Replaying && r.Program == program()
		}
	})
	return suspicious
}

// EndReplay undoes BeginReplay, and does not wait.
func (k *Book) EndReplay() {
	k.change(func() { k.mine.Replaying = false })
	wait.Signal(k.stale)
}

// NoteTimeout tells the process that gets the message next that an attempt at it has failed. It does not wait.
func (k *Book) NoteTimeout(key Key, timeout time.Duration) {
	k.change(func() {
		if k.mine.TimedOut = maps.Clone(k.mine.TimedOut); len(k.mine.TimedOut) == 0 || len(k.mine.TimedOut) >= maxTimeouts {
			k.mine.TimedOut = map[Key]time.Duration{}
		}
		k.mine.TimedOut[key] = timeout
	})
	wait.Signal(k.stale)
}

// Timeouts returns what other processes have given to NoteTimeout, as of the last write.
func (k *Book) Timeouts() (timeouts map[Key]time.Duration) {
	timeouts = map[Key]time.Duration{}
	k.change(func() {
		for _, r := range k.others {
			maps.Copy(timeouts, r.TimedOut)
		}
	})
	return timeouts
}

// Close withdraws every mark. In their place it leaves the handlers that have
// succeeded on each message that goes back to its queue.
func (k *Book) Close(ctx context.Context, handled map[Key][]string) {
	k.stop()
	<-k.stopped
	var needed bool
	k.change(func() {
		clear(k.inHand)
		k.mine = record{Sequence: k.mine.Sequence, Handled: handled}
		needed = k.stored || len(handled)+len(k.notes) > 0
	})
	if !needed {
		return
	}
	k.writing <- struct{}{} // any other write ends within writeTimeout
	defer func() { <-k.writing }()
	entry, _ := k.nextEntry()
	if err := k.store(ctx, entry, nil); err != nil {
		k.log.Warn("cannot withdraw the marks on returned messages; unless the next process shares this one's TMPDIR, this stop counts as a death", "cause", err.Error())
	}
}

func (k *Book) change(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

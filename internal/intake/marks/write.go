package marks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

var errFailing = errors.New("the marks cannot be stored at the moment")

// writeBriefly does not let a broker that takes no publishes hold up consuming.
// What it cannot write, it leaves to the background writer.
func (k *Book) writeBriefly(ctx context.Context) error {
	err, failing := errFailing, false
	if k.change(func() { failing = k.failing }); !failing {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err = k.write(ctx)
	}
	if err != nil {
		wait.Signal(k.stale)
	}
	return err
}

// keepWriting runs until life ends.
func (k *Book) keepWriting(life context.Context) {
	defer close(k.stopped)
	var warned time.Time
	for pause := writeEvery; ; wait.For(life, pause) {
		select {
		case <-k.stale:
		case <-time.After(heartbeat):
			var marked bool
			if k.change(func() { marked = len(k.inHand) > 0 || k.mine.Alone != "" }); !marked {
				continue
			}
		case <-life.Done():
			return
		}
		ctx, cancel := context.WithTimeout(life, writeTimeout)
		err := k.write(ctx)
		cancel()
		if pause = writeEvery; err == nil || life.Err() != nil {
			continue
		}
		wait.Signal(k.stale)
		if !errors.Is(err, context.DeadlineExceeded) {
			pause = time.Second
		}
		if k.bus.Health() == nil && time.Since(warned) > time.Minute {
			warned = time.Now()
			k.log.Warn("cannot store the marks on returned messages yet; they run without", "cause", err.Error())
		}
	}
}

// write stores this process's record, and reads the others'.
func (k *Book) write(ctx context.Context) error {
	select {
	case k.writing <- struct{}{}:
		defer func() { <-k.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	type reading struct {
		ledger
		delivered map[string][]byte
	}
	entry, withdrawn := k.nextEntry()
	read := make(chan reading, 1)
	err := k.store(ctx, entry, func(entries [][]byte) []byte {
		l := merge(entries, time.Now())
		undelivered := readUndelivered(l)
		if len(undelivered) > 0 {
			l = merge(slices.AppendSeq(slices.Clip(entries), maps.Values(undelivered)), time.Now())
		}
		select {
		case read <- reading{l, undelivered}:
		default: // the driver has had to start over, and the first reading will do
		}
		return l.encode()
	})

	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failing = err != nil; err != nil {
		return err
	}
	got := <-read
	removeDelivered(got.delivered)
	k.stored, k.gaveUp = !withdrawn, false
	k.others = maps.Clone(got.Records)
	delete(k.others, k.process)
	seen := make(map[edition]time.Time, len(k.others))
	for process, r := range k.others {
		e := edition{process, r.Sequence}
		seen[e] = cmp.Or(k.seen[e], time.Now())
	}
	k.seen = seen
	return nil
}

// store is [bus.Bus.Compact], with a file for an entry that does not get there in time.
// It is called by one goroutine at a time.
func (k *Book) store(ctx context.Context, entry ledger, merge func([][]byte) []byte) error {
	encoded := entry.encode()
	leave := func() {
		if _, ours := entry.Records[k.process]; ours {
			k.hasFile = leaveUndelivered(k.process, encoded) == nil
		}
	}
	early := k.bus.Health() != nil // the write may take longer than the others wait
	if early {
		leave()
	}
	err := k.bus.Compact(ctx, k.queue, encoded, merge)
	switch {
	case err != nil && !early:
		leave()
	case err == nil && k.hasFile:
		k.hasFile = false
		removeUndelivered(k.process)
	}
	return err
}

// nextEntry also reports whether the entry leaves no mark of this process.
func (k *Book) nextEntry() (entry ledger, withdrawn bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	entry.Records = map[string]record{}
	for _, process := range k.cited {
		if r, ok := k.others[process]; ok {
			r.Time = time.Now()
			entry.Records[process] = r
		}
	}
	k.cited, k.mine.InHand = nil, slices.Sorted(maps.Keys(k.inHand))
	k.mine.Notes = k.currentNotes()
	if k.mine.Alone != "" && k.inHand[k.mine.Alone] == 0 {
		k.mine.InHand = append(k.mine.InHand, k.mine.Alone)
	}
	if withdrawn = k.mine.isWithdrawn(); k.stored || !withdrawn {
		k.mine.Sequence++
		k.mine.Time, k.mine.Program, k.stored = time.Now(), program(), true
		entry.Records[k.process] = k.mine
	}
	return entry, withdrawn
}

package outbox

import (
	"cmp"
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// Handlers can still wait for each other for ever, in a small pool or with calls
// that go deep. That is so once each one waits for a connection, or for a
// command that does. The youngest is then failed, which lets the others go on.

const (
	stallLookEvery = 500 * time.Millisecond
	// A stall is certain if the handlers' transactions have every connection. Otherwise
	// the rest may be someone else's, and come free, so it has to last longer.
	certainAfter, likelyAfter = 2 * time.Second, 8 * time.Second

	seatLabel = "nijn-seat"
)

// stallError ends a wait that could not end by itself.
type stallError struct{ text string }

func (e *stallError) Error() string { return "inbox: " + e.text }

// stillness is what a room knows of how long nothing has happened in it.
type stillness struct {
	changed   time.Time // when a seat was last taken or left
	poolMoved time.Time // when the relay last got a connection
	watching  *time.Timer
}

func (r *room) notePoolMoves() { r.note(func() { r.poolMoved = time.Now() }) }

// keepWatching is called with the mutex held.
func (r *room) keepWatching() {
	if r.watching == nil && len(r.seats) > 0 {
		r.watching = time.AfterFunc(stallLookEvery, func() { r.change(r.endStall) })
	}
}

func (r *room) endStall() {
	r.watching = nil
	victim := r.stalled()
	if victim == nil {
		return
	}
	if r.changed = time.Now(); victim.cancelled {
		go victim.rollBack() // it waits with a context of its own
		return
	}
	fix := "give the pool more (pool_max_conns, or SetMaxOpenConns), or use the handler's own transaction"
	if r.limits().OneWriter {
		fix = "use the handler's own transaction, or a database in a file, whose pool can have more"
	}
	stall := &stallError{fmt.Sprintf("this handler waits for a database connection that cannot come free: the pool has %d, and every handler "+
		"that has one is waiting too; %s", cmp.Or(r.limits().Size, unlimitedPool), fix)}
	victim.cancelled = true
	victim.cancel(stall)
}

// stalled returns the seat to fail, or nil if any handler can go on.
func (r *room) stalled() *seat {
	if time.Since(r.changed) < certainAfter {
		return nil
	}
	var last, victim *seat // the youngest with a connection, and the youngest at the end of a chain of calls
	var working []*seat    // those that have a connection, or are getting one, and wait for no command
	connected := 0
	for _, s := range r.seats {
		if s.connected {
			connected, last = connected+1, s
		}
		if !s.taken && !s.called || slices.ContainsFunc(r.seats, func(other *seat) bool { return other.holdsUp(s) }) {
			continue
		}
		if s.taken && !s.resuming {
			working = append(working, s)
		}
		if s.connected || s.called {
			victim = s
		}
	}
	if victim = cmp.Or(victim, last); victim == nil || len(working) == 0 {
		return victim
	}
	pool := r.pool()
	if !pool.IsFull() || connected < pool.Size && min(time.Since(r.changed), time.Since(r.poolMoved)) < likelyAfter {
		return nil
	}
	stacks := stacksInPool()
	for _, s := range working {
		if !strings.Contains(stacks, s.id) {
			return nil
		}
	}
	return victim
}

// watched runs do so that stacksInPool can tell its goroutines, and those that they start.
func (s *seat) watched(ctx context.Context, do func(context.Context)) {
	pprof.Do(ctx, pprof.Labels(seatLabel, s.id), do)
}

// stacksInPool returns the stacks and labels of the goroutines that are asking a pool for a connection.
// Neither kind of pool says who is waiting, and a handler that is only slow must not be failed.
func stacksInPool() string {
	var all, asking strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&all, 1) // a builder takes everything
	for stack := range strings.SplitSeq(all.String(), "\n\n") {
		if strings.Contains(stack, "pgxpool.(*Pool).Acquire+") || strings.Contains(stack, "database/sql.(*DB).conn+") {
			asking.WriteString(stack)
		}
	}
	return asking.String()
}

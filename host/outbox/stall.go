package outbox

import (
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

func (r *room) notePoolMoves() { r.change(func() { r.poolMoved = time.Now() }) }

// keepWatching is called with the mutex held.
func (r *room) keepWatching() {
	if r.watching == nil && len(r.seats) > 0 && r.limits().Size > 0 {
		r.watching = time.AfterFunc(stallLookEvery, func() { r.change(r.endStall) })
	}
}

func (r *room) endStall() {
	r.watching = nil
	victim := r.stalled()
	if victim == nil {
		return
	}
	r.changed = time.Now()
	victim.cancel(&stallError{fmt.Sprintf("this handler waits for a database connection that cannot come free: the pool has %d, and every handler "+
		"that has one is waiting too; give the pool more (pool_max_conns, or SetMaxOpenConns), or use the handler's own transaction", r.limits().Size)})
}

// stalled returns the seat to fail, or nil if any handler can go on.
func (r *room) stalled() *seat {
	if time.Since(r.changed) < certainAfter {
		return nil
	}
	var victim *seat
	var working []*seat // those that have a seat, and wait for no command
	connected := 0
	for _, s := range r.seats {
		if s.connected {
			connected++
		}
		if slices.ContainsFunc(r.seats, func(other *seat) bool { return other.caller == s.id }) {
			continue
		}
		if s.taken {
			working = append(working, s)
		}
		if s.connected || s.called {
			victim = s
		}
	}
	if victim == nil || len(working) == 0 {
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

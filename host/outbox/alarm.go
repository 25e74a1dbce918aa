package outbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// The scheduler sleeps until the earliest time that it has seen in the table. What
// this process writes meanwhile wakes it sooner. A row of the user's own transaction
// may not be there yet at its time, so it is then looked for at growing intervals.

// lateParts is the part of such a row's lateness that passes until the next look.
const lateParts = 4

// alarm says when the scheduler looks at the table. It is safe for concurrent use.
type alarm struct {
	now     func() time.Time // by the bus's clock
	changed chan struct{}

	mu       sync.Mutex
	next     time.Time   // of a row that has been committed
	expected []time.Time // of rows that may not have been, earliest first
	passed   time.Time   // when the last of those came, in real time
}

// set notes the time of a row that is in the table. The zero time changes nothing.
func (a *alarm) set(due time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if due = wait.Earlier(a.next, due); !due.Equal(a.next) {
		a.next = due
		wait.Signal(a.changed)
	}
}

// expect notes the time of a row whose transaction is still open. One that is far off is found in time without that.
func (a *alarm) expect(due time.Time) {
	if due.Sub(a.now()) > expectFor {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if i, known := slices.BinarySearchFunc(a.expected, due, time.Time.Compare); !known && i < maxExpected {
		if a.expected = slices.Insert(a.expected[:min(len(a.expected), maxExpected-1)], i, due); i == 0 {
			wait.Signal(a.changed)
		}
	}
}

// await returns true once a row should be due. It returns false when it is time for a look, after idle at the latest.
func (a *alarm) await(ctx context.Context, idle time.Duration) (due bool) {
	a.mu.Lock()
	look := time.NewTimer(min(max(time.Since(a.passed)/lateParts, lookSoon), idle))
	a.mu.Unlock()
	defer look.Stop()
	for {
		left := a.timeLeft()
		if left <= 0 {
			return true
		}
		select {
		case <-a.changed:
		case <-time.After(left):
		case <-look.C:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// timeLeft returns how long it is until the first time, and forgets those that have come.
func (a *alarm) timeLeft() time.Duration {
	now := a.now()
	a.mu.Lock()
	defer a.mu.Unlock()
	first := wait.Earlier(a.next, now.Add(time.Hour))
	if len(a.expected) > 0 {
		first = wait.Earlier(first, a.expected[0])
	}
	if !a.next.After(now) {
		a.next = time.Time{}
	}
	for len(a.expected) > 0 && !a.expected[0].After(now) {
		a.expected, a.passed = a.expected[1:], time.Now()
	}
	return first.Sub(now)
}

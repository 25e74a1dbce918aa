package main

import (
	"fmt"
	"sync/atomic"
)

// tally counts how often each order is handled.
type tally struct {
	times []atomic.Int32
	total atomic.Int64
	full  chan struct{} // closed when as many were handled as were sent
}

func newTally(n int) *tally { return &tally{times: make([]atomic.Int32, n), full: make(chan struct{})} }

func (t *tally) add(o order) {
	if i := o.ID - firstID; i >= 0 && i < int64(len(t.times)) {
		t.times[i].Add(1)
	}
	if t.total.Add(1) == int64(len(t.times)) {
		close(t.full)
	}
}

// check fails unless each order was handled once, and nothing else was.
func (t *tally) check() error {
	if total := t.total.Load(); total != int64(len(t.times)) {
		return fmt.Errorf("%d messages were handled, want %d", total, len(t.times))
	}
	for i := range t.times {
		if n := t.times[i].Load(); n != 1 {
			return fmt.Errorf("message %d was handled %d times, want once", i, n)
		}
	}
	return nil
}

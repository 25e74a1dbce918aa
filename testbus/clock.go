package testbus

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// clock is real time plus all that has been skipped.
type clock struct {
	skipped atomic.Int64
	// rung goes up before and after each alarm's function runs, so it is odd meanwhile.
	rung    atomic.Uint64
	ringing sync.Mutex // lets alarms ring one by one, in order

	mu     sync.Mutex
	alarms []*alarm    // earliest first
	timer  *time.Timer // runs for the first of them
}

type alarm struct {
	at time.Time
	f  func()
}

func (c *clock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *clock) At(t time.Time, f func()) (stop func() bool) {
	a := &alarm{t, f}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarms = slices.Insert(c.alarms, sort.Search(len(c.alarms), func(i int) bool { return c.alarms[i].at.After(t) }), a)
	c.setTimer()
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.alarms, a)
		if i >= 0 {
			c.alarms = slices.Delete(c.alarms, i, i+1)
			c.setTimer()
		}
		return i >= 0
	}
}

func (c *clock) setTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if len(c.alarms) > 0 {
		c.timer = time.AfterFunc(c.alarms[0].at.Sub(c.Now()), c.ring)
	}
}

// next returns when the first alarm is due, or zero if there is none.
func (c *clock) next() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.alarms) == 0 {
		return time.Time{}
	}
	return c.alarms[0].at
}

// skip returns once the alarms that it made due have rung.
func (c *clock) skip(d time.Duration) {
	c.skipped.Add(int64(d))
	c.ring()
}

func (c *clock) ring() {
	c.ringing.Lock()
	defer c.ringing.Unlock()
	for a := c.takeDue(); a != nil; a = c.takeDue() {
		a.f()
		c.rung.Add(1)
	}
}

func (c *clock) takeDue() (due *alarm) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.alarms) > 0 && !c.alarms[0].at.After(c.Now()) {
		due, c.alarms = c.alarms[0], c.alarms[1:]
		c.rung.Add(1)
	}
	c.setTimer()
	return due
}

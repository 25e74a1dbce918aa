package outbox

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	remindEvery = 10 * time.Second
	maxCauses   = 100
)

// reminder spaces the log lines about a lasting fault.
type reminder struct{ last atomic.Int64 }

func (r *reminder) isDue() bool {
	last, now := r.last.Load(), time.Now().UnixNano()
	return time.Duration(now-last) > remindEvery && r.last.CompareAndSwap(last, now)
}

// causes is a reminder for each of many faults.
type causes struct {
	mu     sync.Mutex
	period reminder
	logged map[string]bool // in this period
}

func (c *causes) isDue(cause string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.period.isDue() {
		c.logged = map[string]bool{}
	}
	if c.logged[cause] || len(c.logged) == maxCauses {
		return false
	}
	c.logged[cause] = true
	return true
}

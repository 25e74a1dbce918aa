package testbus

import (
	"cmp"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// lock picks the one reader of an ordered queue, a stream or a queue with a Lock.
type lock struct {
	holder *consumer // the reader at work or, once that has gone, the last one
	line   []*consumer
}

func (c *consumer) joinLock(s bus.Subscription, declared bus.Queue) {
	name := cmp.Or(declared.Lock, declared.Position)
	if declared.Ordered {
		name = declared.Name
	}
	if name == "" || s.HistoryOnly {
		return
	}
	q := c.queue
	if q.locks[name] == nil {
		q.locks[name] = &lock{}
	}
	c.lock = q.locks[name]
	c.lock.line = append(c.lock.line, c)
}

// isReader reports whether c may be lent messages. It passes the lock on if that is due.
func (c *consumer) isReader() bool {
	l := c.lock
	if l == nil {
		return true
	}
	if h := l.holder; h != nil && h.leaving && h.lent == 0 {
		h.leaving, l.line = false, append(l.line[1:], h)
	}
	l.line = slices.DeleteFunc(l.line, func(other *consumer) bool {
		if other.paused && other.lent == 0 {
			other.setStandby(true)
		}
		return (other.stopped || other.paused) && other.lent == 0
	})
	if len(l.line) == 0 {
		return false
	}
	if next := l.line[0]; next != l.holder {
		if next.reader != nil {
			next.beginReading(l.holder)
		}
		l.holder = next
	}
	for _, other := range l.line {
		other.setStandby(other != l.holder)
	}
	return c == l.holder && !c.leaving
}

func (c *consumer) setStandby(standby bool) {
	if c.state.Standby != standby {
		c.state.Standby = standby
		wait.Signal(c.changed)
	}
	if standby && c.reader != nil {
		c.reader.stoodBy = true
	}
}

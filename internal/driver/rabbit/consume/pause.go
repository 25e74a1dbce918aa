package consume

import (
	"context"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// A paused consumer that shares its queue only cancels its subscription. One
// that has a lock or an order to keep ends its session, and begins no other.

// shortestRenewal keeps a temporary queue with a tiny expiry from being declared without cease.
const shortestRenewal = 10 * time.Millisecond

// pause lasts until its context ends, at Resume or Stop.
type pause struct {
	context.Context
	end context.CancelFunc
}

// beginPause is called with the mutex held.
func (c *consumer) beginPause() {
	if c.pause != nil || c.queue.AutoDelete { // which would go with its consumer
		return
	}
	p := &pause{}
	p.Context, p.end = context.WithCancel(c.taking)
	c.pause = p
	if c.queue.Temporary || c.queue.Private {
		c.client.Spawn(func() { c.keepFromExpiring(p) })
	}
	c.wakeSession()
}

func (c *consumer) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pause != nil {
		c.pause.end()
		c.pause = nil
		c.wakeSession()
	}
}

func (c *consumer) wakeSession() {
	if s := c.session.Load(); s != nil {
		wait.Signal(s.wake)
	}
}

// currentPause is nil if there is none.
func (c *consumer) currentPause() *pause {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pause
}

// keepFromExpiring declares the queue again and again, which counts as using it.
func (c *consumer) keepFromExpiring(paused context.Context) {
	for every := max(c.client.Settings().TemporaryExpiry/4, shortestRenewal); ; wait.For(paused, every) {
		conn, err := c.client.Receiving(paused)
		if err != nil || paused.Err() != nil {
			return
		}
		_ = c.declare(conn) // a lasting fault shows when the consumer attaches again
	}
}

// heedPause is called with the mutex held. In an alarm nothing goes back, as it could not be renewed.
func (s *session) heedPause() {
	switch {
	case s.pause == nil || s.closing || s.client.Blocked():
	case s.hasLock() || s.givesBackByClosing():
		s.restart()
	case s.feed != nil:
		s.refusing = true
	}
}

// sitOutPause waits between two sessions, and reports whether there was a pause.
func (c *consumer) sitOutPause() (paused bool) {
	for p := c.currentPause(); p != nil && c.taking.Err() == nil; p = c.currentPause() {
		paused = true
		c.setFault(fault{})
		c.releaseLock()
		if c.hasLock() && !c.standby.Swap(true) {
			wait.Signal(c.changed)
		}
		<-p.Done()
	}
	return paused
}

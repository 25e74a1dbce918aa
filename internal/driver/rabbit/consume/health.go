package consume

import (
	"errors"
	"fmt"
	"time"

	"github.com/nijn/nijn/bus"
)

const hungAfter = 10 * time.Second

var errHung = errors.New("the broker does not answer for this queue; if it has a majority of its nodes, " +
	"the queue was lost in a crash just after it was made: delete it, and it is declared again")

// fault is the state of a consumer that is between two sessions.
type fault struct {
	cause error     // nil if the consumer ended the last one itself, or stands by
	asked time.Time // when it began to attach, if it has
}

func (c *consumer) setFault(f fault) {
	c.fault.Store(&f)
	c.session.Store(nil)
}

// mayBeHung reports whether nothing else explains why attaching takes long.
func (c *consumer) mayBeHung() bool { return !c.answered.Load() && !c.client.Blocked() }

func (c *consumer) Health() error {
	if c.taking.Err() != nil {
		return fmt.Errorf("the consumer has stopped: %w", bus.ErrClosed)
	}
	if s := c.session.Load(); s != nil {
		if err := s.lostAll(); err != nil && c.session.Load() == s {
			return err
		}
		return s.mover.health()
	}
	f := c.fault.Load()
	if !f.asked.IsZero() && time.Since(f.asked) >= hungAfter && c.mayBeHung() {
		return errHung
	}
	return f.cause
}

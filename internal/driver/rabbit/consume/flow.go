package consume

import (
	"math"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// flow is how messages come into a session.
type flow struct {
	feed       *feed   // nil while the session is not subscribed
	feeds      []*feed // all that may have something in hand
	front      *feed   // the subscription to the front queue, if there is one
	cancelling *feed   // the one whose end is expected
	made       int     // subscriptions

	// stuckMoves is how many deliveries wait for an alarm to end, or a limit to be
	// raised, before they can be moved. They take no worker's place, because consuming is what ends an alarm.
	stuckMoves int

	resize   bool // the prefetch may no longer suit
	refusing bool // what arrives is given back, until the subscription has been cancelled
	refused  []*delivery
	// unsure says that a cancel may have left deliveries on the channel that never reached us.
	unsure bool

	filling  chan struct{} // closed when the feed's prefetch is used up
	toFill   int
	leaving  bool // the session ends once nothing is lent
	handOver bool // and then the lock is released
}

func (c *consumer) Want(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budget.Want(n)
	if s := c.session.Load(); s != nil {
		s.askForResize()
	}
}

func (s *session) askForResize() {
	if s.feed == nil || s.isMisfit() {
		s.resize = true
		wait.Signal(s.wake)
	}
}

func (s *session) countStuckMoves() {
	stuck := 0
	if !s.budget.Fixed() {
		if stuck = s.mover.overLimit(); s.client.Blocked() {
			stuck += s.mover.count() + s.renewer.count()
		}
	}
	if stuck != s.stuckMoves {
		s.stuckMoves = stuck
		s.askForResize()
	}
}

// extra is how many deliveries are in hand without taking a worker's place.
func (s *session) extra() int { return s.stuckMoves + s.budget.PutOff() }

// prefetch is what a new subscription would ask for. Where other instances could
// do with each message, that allows for what earlier subscriptions have in hand.
func (s *session) prefetch() int {
	n := s.budget.Prefetch()
	if sharing := !s.budget.Fixed() && !s.hasOneReader() && s.reading == nil; sharing && n <= 2*s.budget.Workers() {
		for _, f := range s.feeds {
			if f != s.feed {
				n -= f.unacked
			}
		}
	}
	return min(max(n+s.extra(), 1), math.MaxUint16)
}

// isMisfit reports whether the prefetch is far enough off to be worth a change.
func (s *session) isMisfit() bool {
	if s.queue.Ordered || s.queue.AutoDelete {
		return false // a cancel would let a standby in, or delete the queue
	}
	have, want := s.feed.prefetch, s.prefetch()
	if s.budget.Fixed() {
		return want != have
	}
	return want > have+have/4 || 2*want <= have || want > have && have < s.budget.Workers()+s.extra()
}

// wantsMore reports whether a session that is not subscribed has room for a new subscription.
func (s *session) wantsMore() bool {
	inHand, most := len(s.lent)+len(s.backlog)-s.extra(), s.budget.Prefetch()
	return !s.closing && s.pause == nil && !s.atEnd && s.spool.empty() && (inHand < s.budget.Workers() || inHand <= most/2)
}

func (s *session) noteArrival(d *delivery) {
	d.feed.unacked++
	s.budget.Observe(d.size)
	if d.feed.unacked == d.feed.prefetch {
		s.askForResize()
	}
	if s.filling != nil {
		if s.toFill--; s.toFill == 0 {
			close(s.filling)
		}
	}
}

// adjust makes the requests that the session's state calls for. It reports whether the session is over.
func (s *session) adjust() (over bool, err error) {
	s.mu.Lock()
	s.heedPause()
	leaving, idle := s.leaving, len(s.lent) == 0
	forced := s.feed != nil && s.refusing
	resize := s.feed != nil && s.resize && !s.closing && s.isMisfit()
	s.resize = false
	s.mu.Unlock()
	switch {
	case leaving && idle:
		return true, bus.ErrGivenBack
	case leaving:
		return false, nil
	case forced:
		s.unsubscribe(true)
	case resize:
		s.unsubscribe(false)
	}

	s.mu.Lock()
	if s.feed == nil {
		s.returnRefused()
	}
	if s.atEnd && len(s.lent)+len(s.backlog) == 0 {
		s.stopTaking()
	}
	prefetch := s.prefetch()
	subscribe := s.feed == nil && s.wantsMore()
	s.mu.Unlock()
	if subscribe {
		err = s.subscribe(prefetch)
	}
	return false, err
}

// stopFetching closes Deliveries, behind what was fetched.
func (s *session) stopFetching() {
	s.countRivals()
	s.mu.Lock()
	cancel := s.feed != nil && !s.queue.Ordered && s.reading == nil && !s.leaving
	forced := !s.mustKeepAll()
	s.mu.Unlock()
	if cancel {
		s.unsubscribe(forced)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	s.closeOut()
}

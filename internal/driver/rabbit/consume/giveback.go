package consume

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// There are two ways to give deliveries back. A nack returns some of them at
// once, while the reader goes on with others. Closing the channel has to wait
// for those others, but only that way does a quorum queue keep their order.

func (c *consumer) GiveBack(purpose bus.Purpose, keep []*bus.Delivery) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if purpose == bus.Pause {
		c.beginPause()
	}
	s := c.session.Load()
	if s == nil || s.alive.Err() != nil || s.gathering != nil || c.queue.AutoDelete {
		return false
	}
	if c.client.Blocked() {
		return false // they could not be renewed
	}
	hasLock, byClosing := c.hasLock(), s.givesBackByClosing()
	switch {
	case purpose == bus.HandOver && (!hasLock || !s.lock.HasStandby()), purpose == bus.Share && (hasLock || byClosing):
		return false
	case purpose == bus.HandOver || purpose == bus.Pause && hasLock || byClosing:
		s.withdraw(keep)
		s.handOver = s.handOver || purpose == bus.HandOver
		s.restart()
	default:
		for _, d := range s.withdraw(keep) {
			s.refuse(d)
		}
	}
	return true
}

func (c *consumer) hasLock() bool { return c.queue.Lock != "" || c.reader != nil && !c.sub.HistoryOnly }

func (s *session) givesBackByClosing() bool {
	return s.reading != nil || s.queue.Ordered || s.mustKeepAll()
}

// shareGathered gives back what a lone reader has gathered beyond a prefetch that
// is set, once it has rivals. The reader cannot ask for that, as it was never offered those.
func (s *session) shareGathered() {
	if s.sub.InOrder && s.budget.Fixed() && !s.keepsOrder() && s.gathering == nil && s.reading == nil && !s.client.Blocked() {
		for _, d := range s.backlog {
			s.refuse(d)
		}
		s.dropBacklog()
	}
}

// withdraw takes all but keep out of the session's hand, and returns them in order.
func (s *session) withdraw(keep []*bus.Delivery) (lost []*delivery) {
	kept := make(map[bus.Receipt]bool, len(keep))
	for _, d := range keep {
		kept[d.Receipt] = true
	}
	for _, d := range slices.SortedFunc(maps.Values(s.lent), func(a, b *delivery) int { return cmp.Compare(a.tag, b.tag) }) {
		if !kept[d] && d.state.CompareAndSwap(unsettled, givenBack) {
			s.unlend(d)
			lost = append(lost, d)
		}
	}
	lost = append(lost, s.backlog...)
	s.dropBacklog()
	s.dropUnread()
	wait.Signal(s.changed)
	return lost
}

// leavesWith gives d back if the session is waiting to end, which a hold would put off.
func (s *session) leavesWith(d *delivery) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.leaving || !d.state.CompareAndSwap(unsettled, givenBack) {
		return false
	}
	s.unlend(d)
	wait.Signal(s.wake)
	return true
}

// restart ends the session once what is lent has been settled.
func (s *session) restart() {
	s.closing, s.leaving = true, true
	wait.Signal(s.wake)
}

// refuse drops d's body, and all that arrives behind it until the subscription
// has been cancelled. Before that, a nack would only bring them back.
func (s *session) refuse(d *delivery) {
	s.refused = append(s.refused, &delivery{feed: d.feed, tag: d.tag})
	s.refusing = true
	wait.Signal(s.wake)
}

func (s *session) returnRefused() {
	for _, d := range s.refused {
		if s.reading != nil {
			s.ack(d) // the stream still has it, and the next subscription begins there
			continue
		}
		s.acks.nack(d.tag)
		d.feed.forget()
	}
	s.refused, s.refusing = nil, false
}

package consume

import (
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// A reader that depends on order has to know who else consumes its queue. With
// others there, no order can be kept and the work is shared. With none, it must
// not begin while the broker still counts messages as another's.

const (
	reviewSoonest, reviewLatest = 100 * time.Millisecond, 500 * time.Millisecond
	recountEvery                = 20 * time.Millisecond

	// A consumer that has just gone is counted for a moment longer. A lock's
	// heir waits long for that: the only others are from before there was a lock.
	patienceAlone, patienceWithLock = 60 * time.Millisecond, 2 * time.Second
)

// rivals is what a session knows of its queue's other consumers.
type rivals struct {
	others int
	// lastCount has to agree before others rises, since the broker may be slow to let go of the session's own feeds.
	lastCount int
}

func (s *session) hasOneReader() bool { return s.queue.Lock != "" || s.queue.Ordered }

// keepsOrder reports whether there is an order to keep.
func (s *session) keepsOrder() bool { return s.hasOneReader() || s.sub.InOrder && s.others == 0 }

// mustKeepAll reports whether giving a part of the deliveries back would upset that order.
func (s *session) mustKeepAll() bool {
	return s.keepsOrder() && (s.isQuorum() || s.front != nil && s.front.unacked > 0)
}

// meetRivals waits for the session's predecessor to be gone, and returns how many messages are then ready.
func (s *session) meetRivals() (ready int, err error) {
	var patience time.Duration
	switch {
	case s.queue.Ordered: // the broker sees to it
	case s.queue.Lock != "":
		patience = patienceWithLock
	case s.sub.InOrder:
		patience = patienceAlone
	default:
		return 0, nil
	}
	for end := time.Now().Add(patience); ; wait.For(s.alive, recountEvery) {
		state, err := s.count(s.queue.Name)
		if err != nil || state.Consumers == 0 || !time.Now().Before(end) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.others, s.lastCount = state.Consumers, state.Consumers
			return state.Messages, err
		}
	}
}

// nextReview is soon in a young session, as instances tend to start together.
func (s *session) nextReview() time.Duration {
	return min(max(time.Since(s.began)/8, reviewSoonest), reviewLatest)
}

func (s *session) countRivals() {
	if !s.sub.InOrder || s.hasOneReader() || s.queue.Kind == bus.Stream {
		return
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	s.mu.Lock()
	own := s.ownConsumers()
	s.mu.Unlock()
	state, err := s.ch.QueueDeclarePassive(s.fullName, true, false, false, false, nil)
	// A busy quorum queue answers with zeros.
	if err == nil && (state.Consumers > 0 || own == 0) {
		s.mu.Lock()
		defer s.mu.Unlock()
		count := max(state.Consumers-own, 0)
		s.others, s.lastCount = min(count, s.lastCount), count
	}
}

// ghost is a lone reader's lost connection. Until the broker has noticed the
// loss, that still holds messages, and a new one would get those behind them.
type ghost struct {
	consumers int // the most that the broker may count for it
	until     time.Time
}

func (s *session) leaveGhost() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn := s.ch.Conn; conn.Gone() && s.keepsOrder() && !s.hasOneReader() && s.reading == nil {
		// The broker gives up on a connection within three heartbeats.
		s.ghost = ghost{s.ownConsumers(), time.Now().Add(3*conn.Heartbeat() + 5*time.Second)}
	}
}

// outwaitGhost reports false if the consumer is stopped meanwhile.
func (c *consumer) outwaitGhost(conn *transport.Connection) bool {
	for retries := transport.NewBackoff(); time.Now().Before(c.ghost.until) && c.taking.Err() == nil; retries.Wait(c.taking) {
		state, err := c.client.Count(c.taking, conn, c.queue.Name)
		if err != nil {
			break // attaching meets the same fault, or mends it
		}
		if state.Consumers == 0 || state.Consumers > c.ghost.consumers {
			c.ghost = ghost{}
			break
		}
		if retries.Remind() {
			c.log.Warn("standing by until the broker has noticed that the last connection is lost, as the messages that it holds come first")
		}
		c.setFault(fault{})
	}
	return c.taking.Err() == nil
}

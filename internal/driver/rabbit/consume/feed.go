package consume

import (
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// A subscription's prefetch is fixed, so a session changes it by cancelling and
// subscribing again, on the same channel, with what it has still in hand.
//
// A quorum queue takes a subscription with the same tag for the same consumer.
// So its prefetch covers what is in hand, and after a crash the broker returns
// all of that in order. On other queues, each subscription counts by itself.

const (
	consumerTag = "nijn"
	// fillTimeout is the longest that acks are held back for a change.
	fillTimeout = 50 * time.Millisecond
)

// feed is one subscription, or on a quorum queue, all of a session's.
type feed struct {
	tag      string
	prefetch int
	unacked  int
	quorum   bool
	ended    chan struct{} // closed behind its last delivery
}

func (s *session) subscribe(prefetch int) error {
	s.asking.Lock()
	defer s.asking.Unlock()
	s.mu.Lock()
	f := s.nextFeed()
	f.prefetch, f.ended = prefetch, make(chan struct{})
	s.feed = f
	var arguments amqp.Table
	if s.reading != nil {
		arguments = s.reading.Arguments()
	}
	s.acks.setBatch((min(prefetch, s.budget.Prefetch()) - max(s.sub.Workers, 1)) / 4)
	s.mu.Unlock()
	return s.listen(f, s.fullName, arguments, s.receive)
}

func (s *session) nextFeed() *feed {
	if len(s.feeds) > 0 && s.feeds[0].quorum {
		return s.feeds[0]
	}
	s.made++
	f := &feed{tag: consumerTag + "." + strconv.Itoa(s.made), quorum: s.isQuorum()}
	s.feeds = append(slices.DeleteFunc(s.feeds, func(f *feed) bool { return f.unacked == 0 }), f)
	return f
}

func (s *session) isQuorum() bool {
	declared, _ := s.topology.Queue(s.fullName) // as it is on the broker
	return declared.Kind == bus.Quorum
}

// listen subscribes, and passes what arrives to receive. The caller holds asking.
func (s *session) listen(f *feed, queue string, arguments amqp.Table, receive func(*feed, *amqp.Delivery)) error {
	if err := s.ch.Qos(f.prefetch, 0, false); err != nil {
		return err
	}
	incoming, err := s.ch.Consume(queue, f.tag, false, false, false, false, arguments)
	if err != nil {
		return err
	}
	ended := f.ended
	s.client.Spawn(func() {
		defer close(ended)
		var d amqp.Delivery // one for all, or each would be allocated
		for d = range incoming {
			receive(f, &d)
		}
		s.mu.Lock()
		expected := s.cancelling == f
		s.mu.Unlock()
		if !expected && !s.ch.IsClosed() {
			s.fail(s.ch.WhyEnded())
		}
	})
	return nil
}

// unsubscribe returns once the feed's last message has arrived, and reports whether it has cancelled.
//
// A quorum queue returns what is on its way at a cancel, out of order. So the
// session first holds back its acks until the prefetch is used up. If the queue
// is too short for that, it cancels only if forced to.
func (s *session) unsubscribe(forced bool) bool {
	s.asking.Lock()
	defer s.asking.Unlock()
	f := s.feed // only this goroutine changes it
	full := true
	if f.quorum {
		defer s.acks.release()
		if full = s.fill(f); !full && !forced {
			return false
		}
	}
	s.mu.Lock()
	s.cancelling = f
	s.mu.Unlock()
	if err := s.ch.Cancel(f.tag, false); err != nil {
		s.fail(s.lostAll())
	}
	select {
	case <-f.ended:
	case <-s.alive.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feed, s.cancelling, s.unsure = nil, nil, s.unsure || !full
	return true
}

// fill holds back the acks, and reports whether the prefetch is then used up in time.
func (s *session) fill(f *feed) (full bool) {
	s.mu.Lock()
	s.acks.hold()
	filled := make(chan struct{})
	if s.toFill = f.prefetch - f.unacked; s.toFill <= 0 {
		s.mu.Unlock()
		return true
	}
	s.filling = filled
	s.mu.Unlock()
	select {
	case <-filled:
	case <-time.After(fillTimeout):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling = nil
	return s.toFill <= 0
}

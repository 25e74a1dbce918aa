package consume

import (
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// A subscription's prefetch is fixed, so a session changes it by cancelling and
// subscribing again, on the same channel, with what it has still in hand.
//
// A quorum queue counts each subscription as a consumer until its messages are
// settled. When the channel closes, it returns them one consumer after another:
// on RabbitMQ 3 in the order of their tags, for up to 32 consumers. A tag is
// never used twice, since that crashes a queue on 3.10.

const (
	// fillTimeout is how long acks are held back for a change, besides a few round trips.
	fillTimeout = 50 * time.Millisecond
)

// feed is one subscription.
type feed struct {
	tag       string
	prefetch  int
	unacked   int
	quorum    bool
	front     bool          // it is on the front queue
	idleSince time.Time     // when its last delivery was settled
	ended     chan struct{} // closed behind its last delivery
}

func (s *session) subscribe(prefetch int) error {
	s.asking.Lock()
	defer s.asking.Unlock()
	s.mu.Lock()
	f := s.newFeed(prefetch, s.isQuorum())
	s.feed, s.feeds = f, append(slices.DeleteFunc(s.feeds, (*feed).isGone), f)
	var arguments amqp.Table
	if s.reading != nil {
		arguments = s.reading.Arguments()
	}
	s.acks.setBatch((min(prefetch, s.budget.Prefetch()) - max(s.sub.Workers, 1)) / 4)
	s.mu.Unlock()
	return s.listen(f, s.fullName, arguments, s.receive)
}

func (s *session) newFeed(prefetch int, quorum bool) *feed {
	s.made++
	return &feed{tag: fmt.Sprintf("nijn.%09d", s.made), prefetch: prefetch, quorum: quorum, ended: make(chan struct{})}
}

// forget notes that one of the feed's deliveries has been acknowledged or returned.
func (f *feed) forget() {
	if f.unacked--; f.unacked == 0 {
		f.idleSince = time.Now()
	}
}

// isGone reports whether the broker has surely let go of a cancelled feed.
func (f *feed) isGone() bool {
	return f.unacked == 0 && (!f.quorum || time.Since(f.idleSince) > time.Second)
}

// ownConsumers is the most consumers that the broker may count for this session.
func (s *session) ownConsumers() (n int) {
	for _, f := range s.feeds {
		if f == s.feed || f.quorum && !f.isGone() {
			n++
		}
	}
	return n
}

func (s *session) isQuorum() bool {
	declared, _ := s.topology.Queue(s.fullName) // as it is on the broker
	return declared.Kind == bus.Quorum
}

// listen subscribes, and passes what arrives to receive. The caller holds asking.
func (s *session) listen(f *feed, queue string, arguments amqp.Table, receive func(*feed, *amqp.Delivery)) error {
	asked := time.Now()
	if err := s.ch.Qos(f.prefetch, 0, false); err != nil {
		return err
	}
	s.roundTrip = time.Since(asked)
	incoming, err := s.ch.Consume(queue, f.tag, false, false, false, false, arguments)
	if err != nil {
		return err
	}
	s.client.Spawn(func() {
		defer close(f.ended)
		var d amqp.Delivery // one for all, or each would be allocated
		for d = range incoming {
			receive(f, &d)
		}
		s.mu.Lock()
		expected := s.cancelling == f
		s.mu.Unlock()
		if !expected && !s.ch.IsClosed() {
			s.fail(s.explainCancel(f))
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
	f.idleSince = time.Now()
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
	case <-time.After(fillTimeout + 3*s.roundTrip):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling = nil
	return s.toFill <= 0
}

package consume

import (
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

// A delivery-limit policy makes the broker delete a message that has been
// returned too often, and no client can see whether there is one. So a message
// that keeps coming back is replaced by a copy, whose count starts afresh. The
// copy goes to the back of the queue or, where order matters, to its front.

const (
	// wornAfter leaves room under a limit of 5 for returns that come before the copy is stored.
	wornAfter = 2
	// headerReturns marks a copy of a message that had come back.
	headerReturns = "nijn-returns"

	// renewTimeout is how long consuming waits for a broker that takes no publishes.
	renewTimeout = 10 * time.Second
	renewBytes   = 1 << 20 // in one step
)

func (d *delivery) readReturns() {
	if d.Redelivered && d.feed.quorum {
		counted, _ := d.Headers.Int("x-delivery-count")
		// From RabbitMQ 4.3 on, only this one counts every return.
		acquired, _ := d.Headers.Int("x-acquired-count")
		d.returns = max(counted, acquired, 1)
	}
	if _, renewed := d.Headers[headerReturns]; renewed {
		d.Redelivered = true
		delete(d.Headers, headerReturns)
	}
}

func (d *delivery) isWorn() bool { return d.returns >= wornAfter }

func renewed(m *bus.Message, queue string) bus.Message {
	copied, err := m.Forward(queue, bus.Headers{headerReturns: int64(1)})
	if err != nil {
		copied, _ = m.Forward(queue, nil) // with nothing to add, it cannot fail
	}
	return copied
}

// sendToBack renews d at the end of its queue. While the broker takes no
// publishes it is offered as it is, because consuming is what ends an alarm.
func (s *session) sendToBack(d *delivery) {
	switch {
	case s.retiring:
	case !s.client.Blocked():
		d.state.Store(settled)
		s.mover.add(d, renewed(&d.Message, s.queue.Name))
	case !s.closing:
		s.accept(d)
	}
}

// renewal is the copies that a session has put in the front, and receives again.
type renewal struct {
	expected []fingerprint
	copies   []*delivery // without their bodies, which the originals have
}

type fingerprint struct {
	id  string
	sum uint32
}

func fingerprintOf(m *bus.Message) fingerprint { return fingerprint{m.ID, crc32.ChecksumIEEE(m.Body)} }

// recognise takes d if it is the next copy.
func (r *renewal) recognise(d *delivery) bool {
	if n := len(r.copies); n == len(r.expected) || r.expected[n] != fingerprintOf(&d.Message) {
		return false
	}
	r.copies = append(r.copies, &delivery{feed: d.feed, tag: d.tag})
	return true
}

// renew copies what was gathered to the front, up to the last worn message, and
// lets each delivery stand for its copy. If that fails, they stay as they are.
// A crash meanwhile leaves duplicates, in order.
func (s *session) renew(g *gathering) error {
	s.mu.Lock()
	worn := 0
	for i, d := range s.backlog {
		if d.isWorn() {
			worn = max(i+1, g.front) // a copy goes behind all that is in the front
		}
	}
	if worn == 0 || s.queue.Front == "" || s.client.Blocked() {
		s.mu.Unlock()
		return nil
	}
	originals, r := slices.Clone(s.backlog[:worn]), &renewal{}
	g.renewal = r
	s.mu.Unlock()

	err := s.copyToFront(originals, r)
	complete := false
	if err == nil {
		complete, err = s.await(g, s.queue.Front, func() bool { return len(r.copies) == worn })
	}
	if s.alive.Err() != nil {
		return context.Cause(s.alive)
	}
	if err != nil {
		s.log.Warn("cannot renew messages that keep coming back; they are handled as they are", "cause", err.Error())
	}
	if complete && s.feed != nil && !s.queue.Ordered && s.isQuorum() {
		s.unsubscribe(false) // or each ack would fetch another message
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.acks.hold() // so that one frame removes all originals
	defer s.acks.release()
	for i, c := range r.copies {
		if d := originals[i]; complete {
			d.feed, c.feed, d.tag, c.tag = c.feed, d.feed, c.tag, d.tag
		}
		s.ack(c)
	}
	r.expected, r.copies = nil, nil
	return nil
}

func (s *session) copyToFront(originals []*delivery, r *renewal) error {
	for len(originals) > 0 {
		var copies []bus.Message
		for size := 0; len(originals) > 0 && size < renewBytes; originals = originals[1:] {
			m, err := originals[0].withBody()
			if err != nil {
				return err
			}
			copies, size = append(copies, renewed(&m, s.queue.Front)), size+originals[0].size
			s.mu.Lock()
			r.expected = append(r.expected, fingerprintOf(&m))
			s.mu.Unlock()
		}
		ctx, cancel := context.WithTimeout(s.alive, renewTimeout)
		_, err := s.client.Store(ctx, copies)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

package consume

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/budget"
	"github.com/nijn/nijn/internal/wait"
)

// hand is the deliveries that a session has, from their arrival to their ack.
// Its methods here are called with the consumer's mutex held.
type hand struct {
	lent     map[uint64]*delivery // offered to the reader, by tag
	lentSize int
	// backlog is what waits to be offered. The bodies that do not fit in memory are in the spool.
	backlog       []*delivery
	backlogMemory int
	spool         spool

	closing  bool // nothing more is offered; what arrives goes back with the channel
	retiring bool // and no copy is begun, as its original might not be acknowledged
}

// receive takes one message from a subscription to the queue itself.
func (s *session) receive(f *feed, from *amqp.Delivery) {
	d := s.newDelivery(f, from)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteArrival(d)
	switch {
	case s.alive.Err() != nil:
	case s.gathering != nil:
		s.gather(d)
	case d.isWorn() && !s.queue.Ordered:
		s.sendToBack(d)
	case s.closing:
	case d.isWorn() && s.queue.Front != "" && !s.client.Blocked():
		s.restart() // the next session renews it
	case s.refusing:
		s.refuse(d)
	case s.fits(d) || s.mustKeepAll():
		if s.reading == nil || s.takeFromStream(d) {
			s.accept(d)
		}
	default:
		s.refuse(d)
	}
}

func (s *session) fits(d *delivery) bool {
	return s.budget.Fits(len(s.lent)+len(s.backlog)+1, s.lentSize+s.backlogMemory+d.size)
}

func (s *session) accept(d *delivery) {
	if len(s.backlog) == 0 && s.mayOffer(d) {
		s.offer(d)
	} else {
		s.addToBacklog(d)
	}
}

func (s *session) addToBacklog(d *delivery) {
	if s.spool.empty() && s.fits(d) || !s.moveToSpool(d) {
		s.backlogMemory += d.size
	}
	s.backlog = append(s.backlog, d)
	s.askForResize()
}

// moveToSpool keeps bodies from arriving faster than the disk takes them.
func (s *session) moveToSpool(d *delivery) bool {
	defer s.ch.Conn.PauseReading()()
	return s.spool.put(d, s.log)
}

// discard acknowledges a message of the backlog that is there twice. The caller then deletes it from the backlog.
func (s *session) discard(d *delivery) {
	if d.spooled == nil {
		s.backlogMemory -= d.size
	} else {
		s.spool.release(d)
	}
	d.Body = nil
	d.state.Store(settled)
	s.ack(d)
}

func (d *delivery) isDiscarded() bool { return d.state.Load() == settled }

// spoolTail frees the memory that the head of a newly sorted backlog will need.
func (s *session) spoolTail() {
	size := 0
	for i, d := range s.backlog {
		if size += d.size; d.spooled == nil && !s.budget.Fits(i+1, size) && s.moveToSpool(d) {
			s.backlogMemory -= d.size
		}
	}
}

func (s *session) mayOffer(d *delivery) bool {
	return len(s.lent) < s.budget.Capacity() && len(s.out) < cap(s.out) && s.budget.Fits(len(s.lent)+1, s.lentSize+d.size)
}

func (s *session) offer(d *delivery) {
	s.lent[d.tag] = d
	s.lentSize += d.size
	s.out <- &d.Delivery
}

// offerBacklog offers as much as there is room for.
func (s *session) offerBacklog() {
	for len(s.backlog) > 0 && s.gathering == nil && !s.closing && s.mayOffer(s.backlog[0]) {
		d := s.backlog[0]
		if d.spooled == nil {
			s.backlogMemory -= d.size
		} else if err := s.spool.take(d); err != nil {
			s.fail(err)
			return
		}
		s.backlog[0], s.backlog = nil, s.backlog[1:]
		s.offer(d)
	}
}

// acknowledge ends a delivery whose settlement is complete.
func (s *session) acknowledge(d *delivery) {
	if s.reading != nil {
		s.reading.Settle(d.offset)
	}
	s.ack(d)
	s.unlend(d)
	s.offerBacklog()
	if s.feed == nil || s.leaving || s.atEnd {
		wait.Signal(s.wake)
	} else if d.feed != s.feed {
		s.askForResize()
	}
}

func (s *session) ack(d *delivery) {
	s.acks.add(d.tag)
	d.feed.forget()
}

func (s *session) unlend(d *delivery) {
	if s.lent[d.tag] == d {
		delete(s.lent, d.tag)
		s.lentSize -= d.size
	}
}

// dropUnread takes back what the reader has not read yet. All of it is lost.
func (s *session) dropUnread() {
	for len(s.out) > 0 {
		select {
		case <-s.out:
		default: // the reader took it first
		}
	}
}

func (s *session) dropBacklog() {
	s.backlog, s.backlogMemory = nil, 0
	s.spool.clear()
}

func (s *session) newDelivery(f *feed, from *amqp.Delivery) *delivery {
	d := &delivery{session: s, feed: f, tag: from.DeliveryTag}
	d.Delivery = bus.Delivery{Message: s.client.Read(from), Arrived: time.Now(), Redelivered: from.Redelivered, Receipt: d}
	d.size = budget.Size(&d.Message)
	d.readReturns()
	return d
}

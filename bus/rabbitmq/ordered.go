package rabbitmq

import (
	"errors"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// An ordered queue cannot move a returned message aside. But it has only one
// in hand, so it leaves a mark in the quarantine queue before running that one
// again, and clears the marks when it is done or stops cleanly. The marks that
// the next consumer finds are the deaths in between.

// pumpInOrder never cancels the consumer: the broker would give the next
// message to a standby while this one is still in hand.
func (s *session) pumpInOrder() error {
	for {
		select {
		case from, ok := <-s.incoming:
			if !ok {
				return s.ended()
			}
			d := s.newDelivery(&from)
			if from.Redelivered && s.queue.Quarantine != "" {
				d.Lethal = s.mark()
			}
			s.offer(d)
		case <-s.taking.Done():
			return errors.New("stopped")
		}
	}
}

// mark leaves a mark, unless there are enough already to call the message lethal.
func (s *session) mark() (lethal bool) {
	s.marked.Store(true)
	if s.countSuspects()+1 >= lethalAfter {
		return true
	}
	s.shipBriefly([]bus.Message{{RoutingKey: s.queue.Quarantine, Name: "nijn.Mark"}})
	return false
}

func (s *session) clearMarks() {
	if !s.marked.Swap(false) {
		return
	}
	// A mark that stays only brings the next message's parking one death nearer.
	d := s.bus.Declarer(s.ch.Conn)
	defer d.Close()
	_ = d.Ask("queue", s.full.quarantine, func(ch *transport.Channel) error {
		_, err := ch.QueuePurge(s.full.quarantine, false)
		return err
	})
}

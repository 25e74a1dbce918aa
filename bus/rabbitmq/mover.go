package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nijn/nijn/bus"
)

// mover stores the copies that Move asks for, and acknowledges each original
// once its copy is confirmed. It works beside the handlers, so that a failure
// costs them no wait, even while the broker blocks publishers.
type mover struct {
	session *session

	mu        sync.Mutex
	originals []*delivery
	copies    []bus.Message
	busy      bool // the goroutine runs
	fault     error
}

func (m *mover) add(d *delivery, moved bus.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.originals, m.copies = append(m.originals, d), append(m.copies, moved)
	m.busy = m.busy || m.session.bus.spawn(m.run)
}

func (m *mover) run() {
	s, pace := m.session, newPacer()
	var originals []*delivery
	var copies []bus.Message
	var fault error
	for {
		m.mu.Lock()
		originals, copies = append(originals, m.originals...), append(copies, m.copies...)
		m.originals, m.copies, m.fault = nil, nil, fault
		if len(originals) == 0 || s.alive.Err() != nil {
			m.busy = false
			m.mu.Unlock()
			return
		}
		m.mu.Unlock()

		if originals, copies, fault = m.attempt(originals, copies); fault != nil && s.alive.Err() == nil {
			if pace.remind() {
				s.log.Warn("cannot move a message yet; it stays in its queue", "cause", fault.Error())
			}
			pace.wait(s.alive)
		}
	}
}

// attempt returns the moves that are still to be made, and why.
func (m *mover) attempt(originals []*delivery, copies []bus.Message) ([]*delivery, []bus.Message, error) {
	s := m.session
	ctx, cancel := context.WithTimeout(s.alive, s.bus.settings.PublishTimeout)
	defer cancel()

	shipment := s.bus.newShipment(copies)
	err := shipment.result(s.bus.ship(ctx, shipment))
	if errors.Is(err, bus.ErrNoRoute) {
		err = errors.Join(err, s.bus.insist(ctx, func(conn *connection) error {
			return s.bus.await(ctx, func() error { return s.declare(conn) })
		}))
	}
	left := 0
	for i, p := range shipment.parcels {
		if p.fate == stored {
			s.acknowledge(originals[i])
		} else {
			originals[left], copies[left] = originals[i], copies[i]
			left++
		}
	}
	if left == 0 {
		return nil, nil, nil
	}
	return originals[:left], copies[:left], fmt.Errorf("store a message in queue %q: %w", s.bus.names.Full(copies[0].RoutingKey), err)
}

func (m *mover) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

package consume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// mover stores the copies that Move asks for, and acknowledges each original
// once its copy is confirmed. It works beside the handlers, so that a failure
// costs them no wait, even while the broker blocks publishers.
type mover struct {
	session *session

	mu        sync.Mutex
	originals []*delivery
	copies    []bus.Message
	taken     int  // moves that the goroutine has taken, and not completed
	busy      bool // the goroutine runs
	fault     error
}

func (m *mover) add(d *delivery, moved bus.Message) {
	d.moved = make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.originals, m.copies = append(m.originals, d), append(m.copies, moved)
	m.busy = m.busy || m.session.client.Spawn(m.run)
}

func (m *mover) run() {
	s, retries := m.session, transport.NewBackoff()
	var originals []*delivery
	var copies []bus.Message
	var fault error
	for {
		m.mu.Lock()
		originals, copies = append(originals, m.originals...), append(copies, m.copies...)
		m.originals, m.copies, m.taken, m.fault = nil, nil, len(originals), fault
		if len(originals) == 0 || s.alive.Err() != nil {
			m.busy = false
			m.mu.Unlock()
			return
		}
		m.mu.Unlock()

		if originals, copies, fault = m.attempt(originals, copies); fault != nil && s.alive.Err() == nil {
			if retries.Remind() {
				s.log.Warn("cannot move a message yet; it stays in its queue", "cause", fault.Error())
			}
			retries.Wait(s.alive)
		}
	}
}

// attempt returns the moves that are still to be made, and why.
func (m *mover) attempt(originals []*delivery, copies []bus.Message) ([]*delivery, []bus.Message, error) {
	s := m.session
	ctx, cancel := context.WithTimeout(s.alive, s.client.Settings().PublishTimeout)
	defer cancel()

	stored, err := s.client.Store(ctx, copies)
	if errors.Is(err, bus.ErrNoRoute) {
		err = errors.Join(err, s.client.Insist(ctx, func(conn *transport.Connection) error {
			return s.client.Await(ctx, func() error { return s.declare(conn) })
		}))
	}
	left := 0
	for i := range stored {
		if stored[i] {
			s.mu.Lock()
			s.acknowledge(originals[i])
			s.mu.Unlock()
			close(originals[i].moved)
		} else {
			originals[left], copies[left] = originals[i], copies[i]
			left++
		}
	}
	if left == 0 {
		return nil, nil, nil
	}
	return originals[:left], copies[:left], fmt.Errorf("store a message in queue %q: %w", s.client.Names.Full(copies[0].RoutingKey), err)
}

// finish waits for the moves under way, unless an outage or alarm holds them up.
func (m *mover) finish() {
	s := m.session
	for began := time.Now(); m.isBusy() && wait.For(s.alive, time.Millisecond); {
		if time.Since(began) > ackPause && s.client.Health() != nil {
			return
		}
	}
}

func (m *mover) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.originals) + m.taken
}

func (m *mover) isBusy() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.busy
}

func (m *mover) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

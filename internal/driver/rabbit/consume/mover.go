package consume

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// mover stores copies of deliveries, whose originals are acknowledged once that
// is confirmed. It works beside the handlers, so that a failure costs them no
// wait, even while the broker blocks publishers.
type mover struct {
	session *session
	// attempt returns the moves that are still to be made, and why.
	attempt func([]move) ([]move, error)

	mu      sync.Mutex
	waiting []move
	taken   int  // moves that the goroutine has, and has not completed
	busy    bool // the goroutine runs
	fault   error
	stuck   int // of those taken, how many are over a limit of the broker's

	running sync.WaitGroup
}

type move struct {
	original *delivery
	copy     bus.Message
}

func copiesOf(moves []move) []bus.Message {
	copies := make([]bus.Message, len(moves))
	for i := range moves {
		copies[i] = moves[i].copy
	}
	return copies
}

func (m *mover) add(d *delivery, copied bus.Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waiting = append(m.waiting, move{d, copied})
	if !m.busy {
		m.running.Add(1)
		if m.busy = m.session.client.Spawn(m.run); !m.busy {
			m.running.Done()
		}
	}
}

func (m *mover) run() {
	defer m.running.Done()
	s, retries := m.session, transport.NewBackoff()
	var moves []move
	var fault error
	for {
		m.mu.Lock()
		if m.stuck = 0; errors.Is(fault, bus.ErrLimit) {
			m.stuck = len(moves)
		}
		moves = append(moves, m.waiting...)
		m.waiting, m.taken, m.fault = nil, len(moves), fault
		if len(moves) == 0 || s.alive.Err() != nil {
			m.busy = false
			m.mu.Unlock()
			return
		}
		m.mu.Unlock()

		if moves, fault = m.attempt(moves); fault != nil && s.alive.Err() == nil {
			if retries.Remind() {
				s.log.Warn("cannot move a message yet; it stays in its queue", "cause", fault.Error())
			}
			retries.Wait(s.alive)
		}
	}
}

// tryMoves is the attempt for what Move asks for.
func (s *session) tryMoves(moves []move) ([]move, error) {
	ctx, cancel := s.client.UntilOverdue(s.alive)
	defer cancel()

	stored, err := s.client.Store(ctx, copiesOf(moves))
	if errors.Is(err, bus.ErrNoRoute) {
		err = errors.Join(err, s.client.Insist(ctx, func(conn *transport.Connection) error {
			return s.client.Await(ctx, func() error { return s.declare(conn) })
		}))
	}
	var left []move
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, m := range moves {
		if stored[i] {
			s.acknowledge(m.original)
			close(m.original.moved)
			continue
		}
		// A full queue gets no shorter while its own messages wait to go to its back.
		if m.copy.RoutingKey == s.queue.Name && s.queue.Front != "" && errors.As(err, new(*bus.RefusedError)) {
			m.copy.RoutingKey = s.queue.Front
		}
		left = append(left, m)
	}
	if left == nil {
		return nil, nil
	}
	return left, fmt.Errorf("store a message in queue %q: %w", s.client.Names.Full(left[0].copy.RoutingKey), err)
}

// finish waits for the moves under way, unless an outage or alarm holds them up.
func (m *mover) finish() {
	s := m.session
	for began := time.Now(); m.count() > 0 && wait.For(s.alive, time.Millisecond); {
		if time.Since(began) > ackPause && s.client.Health() != nil {
			return
		}
	}
}

// lastFault waits until a session's end has ended its moves.
func (m *mover) lastFault() error {
	m.running.Wait()
	return m.health()
}

// overLimit counts the moves that no waiting will complete.
func (m *mover) overLimit() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stuck
}

func (m *mover) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.waiting) + m.taken - m.stuck
}

func (m *mover) health() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

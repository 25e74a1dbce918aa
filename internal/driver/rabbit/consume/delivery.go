package consume

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
)

// delivery is a [bus.Delivery] and its receipt, in one allocation.
type delivery struct {
	bus.Delivery
	session *session
	feed    *feed
	tag     uint64
	size    int
	offset  int64  // in a stream
	returns int64  // how often the broker has had it back, if it counts that
	place   int64  // in the front, if it is a copy there
	print   string // its fingerprint, if it was gathered or came from the front
	spooled *spooled

	state atomic.Int32
	moved chan struct{} // made by Move, and closed once the copy is stored
}

// The states of a delivery. It leaves the first only once: a second ack would close the channel.
const (
	unsettled = iota
	settled
	givenBack
)

func (d *delivery) beginSettling() bool {
	s := d.session
	return s.holding.Err() == nil && s.alive.Err() == nil && !s.ch.IsClosed() && d.state.CompareAndSwap(unsettled, settled)
}

func (d *delivery) Ack() {
	s := d.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.beginSettling() {
		s.acknowledge(d)
	}
}

func (d *delivery) Move(queue string, add bus.Headers) error {
	s := d.session
	copied, err := s.ch.Conn.Forward(&d.Message, queue, add)
	if err != nil {
		s.log.Warn("a message has no room for the headers of a retry or parking", "id", d.ID, "cause", err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && d.beginSettling() {
		d.moved = make(chan struct{})
		s.mover.add(d, copied)
		s.countStuckMoves()
	}
	return err
}

func (d *delivery) Confirm(ctx context.Context) bool {
	s := d.session
	if d.state.Load() != settled {
		return false
	}
	if d.moved != nil {
		select {
		case <-d.moved:
		case <-ctx.Done():
			return false
		case <-s.alive.Done():
			return false
		}
	}
	return s.client.Await(ctx, s.confirmAcks) == nil
}

func (d *delivery) Hold(ctx context.Context, wait time.Duration) bool {
	if d.session.leavesWith(d) {
		return false
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	case <-d.session.alive.Done():
	}
	return ctx.Err() == nil && d.Lost() == nil
}

func (d *delivery) HoldUntil(ctx context.Context, t time.Time) bool {
	s := d.session
	s.mu.Lock()
	undo := s.budget.MakeRoom(d.size)
	s.askForResize()
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		undo()
		s.askForResize()
	}()
	return d.Hold(ctx, t.Sub(s.client.Settings().Clock.Now()))
}

func (d *delivery) Lost() error {
	switch state := d.state.Load(); {
	case state == settled:
		return nil
	case state == givenBack:
		return bus.ErrGivenBack
	case d.session.holding.Err() != nil:
		return bus.ErrClosed
	}
	return d.session.lostAll()
}

// barriers counts the round trips that confirm acks, so that several callers can share one.
type barriers struct {
	begun atomic.Int64
	err   error // of the last
}

// confirmAcks returns once the broker has read the acks made so far.
func (s *session) confirmAcks() error {
	before := s.barriers.begun.Load()
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.barriers.begun.CompareAndSwap(before, before+1) {
		s.acks.flush()
		// Only the round trip matters. Each subscription sets its own prefetch.
		s.barriers.err = s.ch.Qos(1, 0, false)
	}
	return s.barriers.err
}

package consume

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

// A delivery-limit policy makes the broker delete a message that has been
// returned too often, and no client can see whether there is one. So a message
// that has come back twice counts as worn, and is replaced by a copy, whose
// count starts afresh. The copy goes to the back of the queue or, where order
// matters, to its front.

const (
	// wornAfter leaves room under a limit of 5 for returns that come before the copy is stored.
	wornAfter = 2
	// headerReturns marks a copy of a message that had come back.
	headerReturns = "nijn-returns"
	// headerPlace numbers the copies in a front, from 1, since they are renewed in any order.
	headerPlace = "nijn-place"

	// renewTimeout is how long consuming waits for a copy to be confirmed.
	renewTimeout = 10 * time.Second
	// renewBytes is how much is copied in one step, and so the most that a lost connection leaves twice.
	renewBytes = 512 << 10
	// renewAfterClose is how long renewing goes on once the consumer is being closed.
	renewAfterClose = time.Second
)

func (d *delivery) readReturns() {
	if d.Redelivered && d.feed.quorum {
		counted, _ := d.Headers.Int("x-delivery-count")
		// From RabbitMQ 4.3 on, only this one counts every return.
		acquired, _ := d.Headers.Int("x-acquired-count")
		d.returns = max(counted, acquired, 1)
	}
	if _, renewed := d.Headers[headerReturns]; renewed {
		if d.feed.front {
			d.place, _ = d.Headers.Int(headerPlace)
		}
		d.Redelivered = true
		delete(d.Headers, headerReturns)
		delete(d.Headers, headerPlace)
	}
}

// copyID tells a copy in the front from every other, whichever instance stored it.
type copyID struct {
	print string
	place int64
}

func (d *delivery) copyID() copyID { return copyID{d.print, d.place} }

func (d *delivery) isWorn() bool { return d.returns >= wornAfter }

// renewed returns the copy of m. It has not failed, so it still expires.
func renewed(m *bus.Message, queue string, place int64) bus.Message {
	add := bus.Headers{headerReturns: int64(1)}
	if place > 0 {
		add[headerPlace] = place
	}
	copied, err := m.Forward(queue, add)
	if err != nil {
		copied, _ = m.Forward(queue, nil) // with nothing to add, it cannot fail
	}
	copied.Expiration = m.Expiration
	return copied
}

// storeBriefly gives up as soon as the broker blocks publishers, because consuming is what ends an alarm.
func (s *session) storeBriefly(copies []bus.Message) (stored []bool, err error) {
	ctx, cancel := context.WithTimeout(s.alive, renewTimeout)
	defer cancel()
	ctx, cancel = s.client.UntilBlocked(ctx)
	defer cancel()
	return s.store(ctx, copies)
}

func (s *session) store(ctx context.Context, copies []bus.Message) (stored []bool, err error) {
	if stored, err = s.client.Store(ctx, copies); err != nil && s.alive.Err() == nil && !s.warned.Swap(true) {
		s.log.Warn("cannot renew messages that keep coming back, so they are handled as they are; "+
			"under a delivery-limit policy, each restart until then brings them nearer to deletion", "cause", err.Error())
	}
	return stored, err
}

// sendToBack renews d at the end of its queue. If that cannot be done, it is offered as it is.
func (s *session) sendToBack(d *delivery) {
	switch {
	case s.retiring:
	case !s.client.Blocked() && !s.mayCrash():
		s.renewer.add(d, renewed(&d.Message, s.queue.Name, 0))
	case !s.closing:
		s.accept(d)
	}
}

// tryRenewals is the renewer's attempt. A worn message that its queue refuses, being full, is tried in the front.
func (s *session) tryRenewals(moves []move) (left []move, _ error) {
	// A copy that was sent as an alarm began is stored after it, so its original has to wait that out.
	ctx, cancel := s.client.UntilOverdue(s.alive)
	defer cancel()
	stored, err := s.store(ctx, copiesOf(moves))
	full := errors.As(err, new(*bus.RefusedError)) // after any other error, a copy may be stored all the same
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, m := range moves {
		switch {
		case stored[i]:
			s.acknowledge(m.original)
		case full && m.original.isWorn() && s.queue.Front != "" && m.copy.RoutingKey != s.queue.Front:
			m.copy.RoutingKey = s.queue.Front
			left = append(left, m)
		case s.alive.Err() == nil && !s.closing:
			s.accept(m.original)
		}
	}
	if s.alive.Err() != nil {
		return left, err
	}
	return left, nil
}

// awaitRenewals makes the renewal of the first deliveries a part of attaching, as
// it is where they are gathered. If a lost connection cuts it short, the next attempt waits.
func (s *session) awaitRenewals() error {
	if !s.isQuorum() || s.mayCrash() {
		return nil
	}
	// The queue answers this behind those deliveries.
	if _, err := s.count(s.queue.Name); err != nil {
		return err
	}
	if s.renewer.count() > 0 {
		s.flapping.begin()
		for end := time.Now().Add(renewTimeout); s.renewer.count() > 0 && !s.client.Blocked() && time.Now().Before(end); {
			if !wait.For(s.alive, time.Millisecond) {
				return context.Cause(s.alive)
			}
		}
		if err := s.confirmAcks(); err != nil {
			return err
		}
	}
	s.flapping.end()
	return nil
}

// renewGathered replaces the worn messages of a sorted backlog by copies in the
// front, a few at a time. The copies come back as part of the gathering.
func (s *session) renewGathered(g *gathering) error {
	s.mu.Lock()
	due, expected := s.dueForRenewal(), g.front
	s.mu.Unlock()
	if len(due) == 0 {
		s.flapping.end()
		return nil
	}
	if s.feed != nil && !s.queue.Ordered {
		s.unsubscribe(false) // or each ack would fetch another message
	}
	s.flapping.begin()
	for giveUp := (time.Time{}); len(due) > 0 && (giveUp.IsZero() || time.Now().Before(giveUp)); {
		n := 0
		for size := 0; n < len(due) && size < renewBytes; n++ {
			size += due[n].size
		}
		copied, err := s.copyToFront(due[:n])
		if due, expected = due[n:], expected+copied; err != nil {
			break
		}
		if giveUp.IsZero() && s.holding.Err() != nil {
			giveUp = time.Now().Add(renewAfterClose)
		}
	}
	if s.alive.Err() != nil {
		return context.Cause(s.alive)
	}
	s.flapping.end()
	_, err := s.await(g, s.queue.Front, func() bool { return g.front >= expected })
	return err
}

// dueForRenewal gives a place to each message up to the last worn one, since
// those with a place come first. It returns the ones that need a copy for that.
func (s *session) dueForRenewal() (due []*delivery) {
	end := len(s.backlog)
	for end > 0 && !s.backlog[end-1].isWorn() {
		end--
	}
	if s.queue.Front == "" {
		return nil
	}
	var last int64
	for _, d := range s.backlog {
		last = max(last, d.place)
	}
	for _, d := range s.backlog[:end] {
		switch {
		case d.place == 0:
			last++
			d.place = last
		case !d.isWorn():
			continue
		}
		due = append(due, d)
	}
	return due
}

// copyToFront returns how many of the originals it has replaced.
func (s *session) copyToFront(originals []*delivery) (replaced int, err error) {
	copies := make([]bus.Message, len(originals))
	s.mu.Lock()
	for i, d := range originals {
		var m bus.Message
		if m, err = d.withBody(); err != nil {
			break
		}
		copies[i] = renewed(&m, s.queue.Front, d.place)
	}
	s.mu.Unlock()
	if err != nil {
		s.fail(err)
		return 0, err
	}
	stored, err := s.storeBriefly(copies)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, d := range originals {
		if s.alive.Err() != nil {
			break
		}
		if stored[i] {
			replaced++
			s.discard(d)
		} else {
			s.doubtful, s.frontFault = append(s.doubtful, d.copyID()), err
		}
	}
	s.backlog = slices.DeleteFunc(s.backlog, (*delivery).isDiscarded)
	s.acks.flush()
	return replaced, err
}

// flapping spaces the attempts at a renewal. Each that a lost connection cuts
// short returns the rest once more, so the next waits for a steadier connection.
type flapping struct{ unfinished atomic.Int32 }

func (f *flapping) begin() { f.unfinished.Add(1) }
func (f *flapping) end()   { f.unfinished.Store(0) }

// pause is how long a connection has to last before the next attempt.
func (f *flapping) pause() time.Duration {
	n := min(f.unfinished.Load(), 4)
	return time.Duration(n*n) * 2 * time.Second
}

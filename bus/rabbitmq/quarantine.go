package rabbitmq

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// When a process dies, the broker returns all that it had fetched, and cannot
// say which message was the cause. So a returned message is not run at once.
// It moves to the quarantine queue, with a count, and is fetched from there
// only when a worker is free: if it returns again, it was running.
const (
	headerReturns = "nijn-returns"
	// After this many returns a message runs with no other beside it.
	aloneAfter = 2
	// After this many, it has been alone in two dying processes.
	lethalAfter = 4

	reviewSoon = 20 * time.Millisecond
	// reviewEvery finds what an instance that never came back has left.
	reviewEvery = 5 * time.Second

	// countPatience is how long the broker waits for a busy quorum queue before it reports it as empty.
	countPatience = 250 * time.Millisecond

	// quarantineTimeout is how long consuming waits for a broker that takes no publishes.
	quarantineTimeout = 2 * time.Second
	// solitaryPatience keeps one slow suspect from holding up other queues.
	solitaryPatience = 5 * time.Second
)

// quarantineRun moves a returned delivery, and those right behind it.
func (s *session) quarantineRun(first *amqp.Delivery) {
	run := []*delivery{s.newDelivery(first)}
	for {
		select {
		case d, ok := <-s.incoming:
			if ok && d.Redelivered {
				run = append(run, s.newDelivery(&d))
				continue
			}
			s.quarantine(run, 1)
			if ok {
				s.offerAfterSuspects(&d)
			}
		case <-time.After(time.Millisecond):
			s.quarantine(run, 1)
		}
		return
	}
}

// quarantine moves deliveries. One that cannot be moved is run as it is,
// because consuming is what ends an alarm. It returns how many it has moved.
func (s *session) quarantine(run []*delivery, returns int64) (count int) {
	var moving []*delivery
	var copies []bus.Message
	for _, d := range run {
		moved, err := d.Forward(s.queue.Quarantine, bus.Headers{headerReturns: returns})
		if err != nil {
			d.Lethal = returns > 1 // with no room for a count, a second return has to decide
			if moved, _ = d.Forward(s.queue.Quarantine, nil); d.Lethal {
				s.offer(d)
				continue
			}
		}
		moving, copies = append(moving, d), append(copies, moved)
	}

	stored := s.shipBriefly(copies)
	for i, d := range moving {
		if stored[i] {
			s.acks.add(d.tag)
			s.suspects = true
			count++
		} else if s.alive.Err() == nil {
			s.offer(d)
		}
	}
	return count
}

// shipBriefly does not let a broker that takes no publishes hold up consuming.
func (s *session) shipBriefly(msgs []bus.Message) []bool {
	if s.bus.Blocked() {
		return make([]bool, len(msgs))
	}
	ctx, cancel := context.WithTimeout(s.alive, quarantineTimeout)
	defer cancel()
	stored, _ := s.bus.Store(ctx, msgs)
	return stored
}

// offerAfterSuspects keeps the queue's order: what is in quarantine came first.
func (s *session) offerAfterSuspects(d *amqp.Delivery) {
	if s.suspects {
		s.drainQuarantine()
	}
	if !s.suspects {
		s.offer(s.newDelivery(d))
	}
}

func (s *session) reviewQuarantine() {
	if s.queue.Quarantine == "" || s.taking.Err() != nil {
		return
	}
	s.suspects = s.suspects || s.mayHaveSuspects()
	s.drainQuarantine()
}

// mayHaveSuspects believes no slow answer. The first fetch finds out the truth.
func (s *session) mayHaveSuspects() bool {
	asked := time.Now()
	return s.countSuspects() > 0 || time.Since(asked) >= countPatience
}

func (s *session) countSuspects() int {
	// A failure closes the channel, and the next session declares the queue.
	q, _ := s.ch.QueueDeclarePassive(s.full.quarantine, true, false, false, false, nil)
	return q.Messages
}

// drainQuarantine offers the suspects, until none is left or the session ends.
func (s *session) drainQuarantine() {
	for s.suspects && s.waitBelow(s.taking, s.sub.Workers) && s.offerSuspect() {
	}
}

func (s *session) offerSuspect() bool {
	// The turn is taken before the message, which must not be in hand while
	// another queue's suspect runs.
	release, ok := s.owner.takeSolitary(s.taking)
	if !ok {
		return false
	}
	defer release()
	// The answer to Get also shows that the broker has the acks before it.
	s.acks.flush()
	got, ok, err := s.ch.Get(s.full.quarantine, false)
	if !ok {
		s.suspects = err != nil
		return false
	}

	if got.Redelivered {
		s.recount(&got)
		return true
	}
	switch d, returns := s.newSuspect(&got); {
	case returns < aloneAfter || returns >= lethalAfter:
		d.Lethal = returns >= lethalAfter
		s.offer(d)
	case s.waitBelow(s.taking, 1):
		s.confirmAcks()
		s.offer(d)
		s.waitBelow(s.taking, 1)
		s.confirmAcks()
	}
	return true
}

// newSuspect also says how often a message from the quarantine has come back.
func (s *session) newSuspect(got *amqp.Delivery) (d *delivery, returns int64) {
	d = s.newDelivery(got)
	s.lastGot = d.tag
	d.Redelivered = true // or it would not be in quarantine
	returns, _ = d.Headers.Int(headerReturns)
	delete(d.Headers, headerReturns)
	if returns = min(max(returns, 1), lethalAfter); got.Redelivered {
		returns++
	}
	return d, returns
}

// recount stores a suspect's new count, which puts it at the back of the
// quarantine. So all that were behind it go round too, to stay behind it.
func (s *session) recount(got *amqp.Delivery) {
	for behind := got.MessageCount; ; behind-- {
		d, returns := s.newSuspect(got)
		if s.quarantine([]*delivery{d}, returns) == 0 || behind == 0 {
			return
		}
		s.acks.flush()
		next, ok, _ := s.ch.Get(s.full.quarantine, false) // a failure ends the session
		if !ok {
			return
		}
		got = &next
	}
}

// takeSolitary waits until no other queue's suspect runs. It fails if ctx ends.
func (b *Bus) takeSolitary(ctx context.Context) (release func(), ok bool) {
	select {
	case b.solitary <- struct{}{}:
		return func() { <-b.solitary }, true
	case <-time.After(solitaryPatience):
		return func() {}, true
	case <-ctx.Done():
		return nil, false
	}
}

// confirmAcks returns once the broker has read the acks made so far, so that
// the next death is not counted against a message that has finished.
func (s *session) confirmAcks() {
	s.acks.flush()
	s.countSuspects() // only the round trip matters
}

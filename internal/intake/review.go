package intake

import (
	"time"

	"github.com/nijn/nijn/bus"
)

const (
	reviewEvery   = 250 * time.Millisecond
	handOverEvery = 5 * time.Second
)

// reviewing is what the scheduler needs to see to it that no delivery waits too long.
type reviewing struct {
	reviewTimer *time.Timer
	reviewDue   bool
	// patience is how long a delivery may wait, so that its run still ends within the ack timeout.
	patience            time.Duration
	startedSinceRefresh bool
	handedOver          time.Time
}

func (s *scheduler) scheduleReview() {
	switch {
	case s.reviewDue || s.closed:
		return
	case s.reviewTimer == nil:
		s.reviewTimer = time.AfterFunc(reviewEvery, func() { s.changing(s.review) })
	default:
		s.reviewTimer.Reset(reviewEvery)
	}
	s.reviewDue = true
}

func (s *scheduler) review() {
	if s.reviewDue = false; s.inHand == 0 || s.untilQuit.Err() != nil {
		return
	}
	s.scheduleReview()
	s.failTimedOutElsewhere()
	if s.reviewProbe(); s.resting {
		s.shed()
		return
	}
	if unknown := s.entries.find(func(e *entry) bool { return e.state == held && e.verdict.Unknown }); unknown != nil {
		s.handOver(unknown)
	}
	for _, from := range s.sources {
		oldest := s.entries.find(func(e *entry) bool { return e.source == from && e.state != running })
		if oldest == nil || s.isMarking {
			continue
		}
		switch {
		case s.waited(oldest) > s.patience && !s.isHeldUpByJobOf(s.patience/4):
			s.giveBack(from, bus.Refresh)
		case s.hasSurplus(from):
			from.want, from.done, from.since = s.needed(), 0, time.Now()
			from.Want(from.want)
			s.giveBack(from, bus.Share)
		}
	}
}

// handOver lets a standby, which may be newer, try a held message that no handler here takes.
// It stops the queue for a moment, so it is done neither often nor beside a long job.
func (s *scheduler) handOver(e *entry) {
	if e.state == held && e.verdict.Unknown && time.Since(s.handedOver) > handOverEvery && !s.isHeldUpByJobOf(spell) && s.giveBack(e.source, bus.HandOver) {
		s.handedOver = time.Now()
	}
}

func (s *scheduler) waited(e *entry) time.Duration { return time.Since(e.Arrived) - s.route.Wait }

// needed is how many deliveries a source has to have, however slow the work is.
func (s *scheduler) needed() int {
	if s.pace != nil {
		return s.pacedWant()
	}
	return s.slots
}

// hasSurplus reports whether a source has fetched more than is needed, and that has waited for a spell.
func (s *scheduler) hasSurplus(from *source) bool {
	least := s.needed()
	if s.route.NoAck {
		least *= 2 // what is running has been acknowledged, and another has taken its place
	}
	if from.inHand-from.aside <= least || s.route.Prefetch > 0 || s.route.Partitioned || s.breaker.state == choosing {
		return false
	}
	oldest := s.entries.find(func(e *entry) bool { return e.source == from && e.state != running && !e.aside })
	return oldest != nil && s.waited(oldest) > spell
}

// isHeldUpByJobOf reports whether giving back in order would stop the queue until a long job ends.
func (s *scheduler) isHeldUpByJobOf(long time.Duration) bool {
	return s.route.InOrder() && s.entries.find(func(e *entry) bool {
		return e.state == running && time.Since(e.worker.started) > long
	}) != nil
}

// refreshBeforeStart gives back what has waited so long that the ack timeout might cut its run short.
func (s *scheduler) refreshBeforeStart(e *entry, now time.Time) bool {
	if now.Sub(e.Arrived)-s.route.Wait <= s.patience || !s.startedSinceRefresh || s.untilStop.Err() != nil {
		return false
	}
	s.startedSinceRefresh = false
	return s.giveBack(e.source, bus.Refresh)
}

package intake

import (
	"time"

	"github.com/nijn/nijn/bus"
)

// A fixed prefetch is wrong for someone. Quick handlers need hundreds of messages
// under way, and slow ones would keep those from other instances. So where the
// user has set none, a source starts with one for each worker and asks for more
// as the work proves quick. If it then turns slow, what waits is given back.
const (
	// aim is how much work a source tries to have in hand, and spell is how long a message may wait.
	aim, spell = 250 * time.Millisecond, time.Second
	// quickest is as many as the quickest handlers need.
	quickest = 1024
	// maxSample is the most messages over which the rate of work is measured.
	maxSample = 256

	reviewEvery = 250 * time.Millisecond
	// defaultAckTimeout is RabbitMQ's. A broker names its own only once that has passed.
	defaultAckTimeout = 30 * time.Minute
)

// window is how many deliveries a source asks for.
type window struct {
	want     int
	done     int // since
	since    time.Time
	lastDone time.Time
}

func newWindow(slots int) window { return window{want: slots} }

// wake keeps a quiet spell out of the measure.
func (w *window) wake(now time.Time) {
	if now.Sub(w.lastDone) > aim {
		w.done, w.since = 0, now
	}
	w.lastDone = now
}

func (s *scheduler) countDone(from *source) {
	if from.done++; s.route.Prefetch > 0 || from.done < max(min(2*from.want, maxSample), 4, s.slots) {
		return
	}
	now := time.Now()
	most := max(quickest, 2*s.slots)
	byWork := int(min(int64(from.done)*int64(aim)/int64(now.Sub(from.since)+1), int64(most)))
	if byWork >= min(2*from.want, most) {
		from.want = max(from.want, byWork)
	}
	from.done, from.since, from.lastDone = 0, now, now
	from.Want(from.want)
}

// lookPastBusyKeys asks for more where a worker is free, and all that is in hand waits for a key that is in use.
func (s *scheduler) lookPastBusyKeys() {
	if !s.route.Partitioned || s.route.Prefetch > 0 {
		return
	}
	for _, from := range s.sources {
		// The driver's prefetch may be as little as half of what was asked for.
		if from.inHand > s.running && 2*from.inHand >= from.want && from.want < bus.MaxWant {
			from.want = min(2*from.want, bus.MaxWant)
			from.Want(from.want)
		}
	}
}

// reviewing is what the scheduler needs to see to it that no delivery waits too long.
type reviewing struct {
	reviewTimer *time.Timer
	reviewDue   bool
	// patience is how long a delivery may wait, so that its run still ends within the ack timeout.
	patience            time.Duration
	startedSinceRefresh bool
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
	for _, from := range s.sources {
		oldest := s.entries.find(func(e *entry) bool { return e.source == from && e.state != running })
		if oldest == nil || s.isMarking {
			continue
		}
		switch waited := time.Since(oldest.Arrived) - s.route.Wait; {
		case waited > s.patience && !s.isHeldUpByLongJob():
			s.giveBack(from, bus.Refresh)
		case waited > spell && s.hasSurplus(from):
			from.want, from.done, from.since = s.slots, 0, time.Now()
			from.Want(from.want)
			s.giveBack(from, bus.Share)
		}
	}
}

// hasSurplus reports whether a source has fetched more than it would at the least.
func (s *scheduler) hasSurplus(from *source) bool {
	least := s.slots
	if s.route.NoAck {
		least *= 2 // what is running has been acknowledged, and another has taken its place
	}
	return from.inHand > least && s.route.Prefetch == 0 && !s.route.Partitioned
}

// isHeldUpByLongJob reports whether giving back in order would stop the queue until a long job ends.
func (s *scheduler) isHeldUpByLongJob() bool {
	return s.route.InOrder() && s.entries.find(func(e *entry) bool {
		return e.state == running && time.Since(e.worker.started) > s.patience/4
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

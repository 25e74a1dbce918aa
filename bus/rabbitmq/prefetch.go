package rabbitmq

import "time"

// A fixed prefetch is wrong for someone. Quick handlers need hundreds of
// messages under way. Slow ones would keep those from other instances, and
// large bodies would fill the memory. So where the user has set none, a
// consumer starts small, and subscribes again when it has seen what it needs.
const (
	maxPrefetch = 1024
	// fixedPrefetch is for a queue that cannot be subscribed to again.
	fixedPrefetch = 64
	// prefetchWork is how much work a consumer aims to have in hand.
	prefetchWork = 250 * time.Millisecond
	// prefetchBytes is about the most that it has in hand, beyond what its workers hold.
	prefetchBytes = 32 << 20
	// slowSpell is how long handlers have to be slow before the prefetch shrinks.
	slowSpell = 2 * time.Second
	// fillTimeout is the longest that acks are held back for a change.
	fillTimeout = 50 * time.Millisecond
)

// tuner watches one session.
type tuner struct {
	prefetch, workers int

	since   time.Time
	before  int64 // what had been settled by then
	arrived int64
	bytes   int64
}

func firstPrefetch(workers int) int { return min(max(2*workers, 4), 65535) }

// observe takes note of a delivery, given how many are in hand and how many
// have been settled. It returns a better prefetch, or 0.
func (t *tuner) observe(size int, inHand, settled int64) int {
	t.arrived++
	t.bytes += int64(size)
	done := settled - t.before
	turned := done >= 2*int64(t.prefetch)
	if !turned && inHand > 0 && t.arrived%int64(max(t.prefetch/64, 1)) != 0 {
		return 0 // spares the clock
	}
	elapsed := time.Since(t.since)
	idle := inHand == 0 && elapsed > prefetchWork
	if !idle && !turned && elapsed < slowSpell && t.bytes < 2*prefetchBytes {
		return 0
	}

	fits := t.workers + 1 + int(prefetchBytes/(t.bytes/t.arrived+1))
	byWork := min(int(done*int64(prefetchWork)/int64(elapsed+1)), maxPrefetch)
	want := min(max(byWork, firstPrefetch(t.workers)), fits)
	t.since, t.before, t.arrived, t.bytes = time.Now(), settled, 0, 0
	switch {
	case idle:
		return 0
	case turned && want >= 2*t.prefetch, 2*fits <= t.prefetch, inHand > int64(t.prefetch/2) && 4*want <= t.prefetch:
		return want
	}
	return 0
}

// cancelWhenFull cancels the consumer if it can be sure that no delivery is on
// its way: a quorum queue would keep that one on the old channel, out of order.
// So it holds back the acks until the prefetch is used up.
func (s *session) cancelWhenFull(lastTag uint64) bool {
	acked, firstOpen := s.acks.hold()
	defer s.acks.release()
	if s.suspects || firstOpen <= s.lastGot || lastTag < s.lastGot {
		return false
	}
	giveUp := time.NewTimer(fillTimeout)
	defer giveUp.Stop()
	for lastTag-acked < uint64(s.prefetch) {
		select {
		case d, ok := <-s.incoming:
			if !ok {
				return false
			}
			if d.Redelivered && s.queue.Quarantine != "" {
				s.acks.release()
				s.quarantineRun(&d)
				s.drainQuarantine()
				return false
			}
			lastTag = d.DeliveryTag
			s.offer(s.newDelivery(&d))
		case <-giveUp.C:
			return false // the queue is short, and this prefetch will do
		}
	}
	s.cancel()
	return true
}

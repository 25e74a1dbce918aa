package consume

import (
	"slices"
	"sync"
	"time"
)

// ackDelay is the longest that an ack waits for others to share its frame.
const ackDelay = 2 * time.Millisecond

// acks gathers the acknowledgements of one channel. The finished messages
// before the first unfinished one take a single frame; the others, one each.
type acks struct {
	send    func(tag uint64, multiple bool) error
	requeue func(tag uint64) error
	batch   int // how many are worth sending at once
	delay   time.Duration

	mu       sync.Mutex
	finished []uint64 // not yet sent
	open     []uint64 // the tags up to highest that were not finished at the last flush, ascending
	highest  uint64
	held     bool
	timer    *time.Timer
	sentAt   time.Time
}

func newAcks(send func(tag uint64, multiple bool) error, requeue func(tag uint64) error) *acks {
	return &acks{send: send, requeue: requeue, batch: 1, delay: ackDelay}
}

func (a *acks) setBatch(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.batch = max(n, 1)
}

// nack returns a message to its queue at once.
func (a *acks) nack(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.openUpTo(tag)
	if i, found := slices.BinarySearch(a.open, tag); found {
		a.open = slices.Delete(a.open, i, i+1)
	}
	_ = a.requeue(tag) // as in flushLocked
}

func (a *acks) openUpTo(tag uint64) {
	for a.highest < tag {
		a.highest++
		a.open = append(a.open, a.highest)
	}
}

func (a *acks) add(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finished = append(a.finished, tag)
	switch {
	case len(a.finished) >= a.batch:
		a.flushLocked()
	case len(a.finished) > 1:
	case a.timer == nil:
		a.timer = time.AfterFunc(a.delay, func() { a.flush() })
	default:
		a.timer.Reset(a.delay)
	}
}

// flush sends all that has gathered, and returns when an ack was last sent.
func (a *acks) flush() time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushLocked()
	return a.sentAt
}

// hold sends all that has gathered, and then nothing until release.
func (a *acks) hold() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flushLocked()
	a.held = true
}

func (a *acks) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held = false
	a.flushLocked()
}

func (a *acks) flushLocked() {
	done := a.finished
	if len(done) == 0 || a.held {
		return
	}
	slices.Sort(done)
	a.openUpTo(done[len(done)-1])
	prefix := 0
	for prefix < len(done) && done[prefix] == a.open[prefix] {
		prefix++
	}
	// Sending fails only on a closed channel, whose messages the broker has taken back.
	if prefix > 0 {
		_ = a.send(done[prefix-1], prefix > 1)
	}
	for _, tag := range done[prefix:] {
		_ = a.send(tag, false)
	}
	a.open = slices.DeleteFunc(a.open, func(tag uint64) bool {
		sent := len(done) > 0 && done[0] == tag
		if sent {
			done = done[1:]
		}
		return sent
	})
	a.finished, a.sentAt = a.finished[:0], time.Now()
}

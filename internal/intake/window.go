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
)

// window is how many deliveries a source asks for.
type window struct {
	want     int
	done     int // how many have been settled in this measure, which began at since
	since    time.Time
	lastDone time.Time
}

func newWindow(want int) window { return window{want: want} }

// leastWant is what a source begins with.
func (s *scheduler) leastWant() int {
	if s.pace != nil {
		return 1
	}
	return s.slots
}

// wake keeps a quiet spell out of the measure.
func (w *window) wake(now time.Time) {
	if now.Sub(w.lastDone) > aim {
		w.done, w.since = 0, now
	}
	w.lastDone = now
}

// leaveOut takes a wait for marks out of the measure. On a distant or busy broker
// it would make quick work look slow, and so leave one write for each message.
func (w *window) leaveOut(began, now time.Time) {
	for _, t := range []*time.Time{&w.since, &w.lastDone} {
		*t = t.Add(min(now.Sub(began), now.Sub(*t)))
	}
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
	if s.route.Partitioned {
		s.askForMore()
	}
}

// askForMore doubles each window that is full of messages that wait, and reports whether there was any.
func (s *scheduler) askForMore() (asked bool) {
	if s.route.Prefetch > 0 {
		return false
	}
	for _, from := range s.sources {
		// The driver's prefetch may be as little as half of what was asked for.
		if from.inHand > s.running && 2*from.inHand >= from.want && from.want < bus.MaxWant {
			from.want, asked = min(2*from.want, bus.MaxWant), true
			from.Want(from.want)
		}
	}
	return asked
}

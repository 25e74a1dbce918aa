package intake

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/tags"
)

// timerSlack is how late a timer may be. The next starts make up for that much, or a rate would never be reached.
const timerSlack = 4 * time.Millisecond

// pace spaces the starts of a queue that has a rate.
type pace struct {
	tags.Rate
	clock   bus.Clock
	skipped time.Duration // by a driver that cuts holds short
	limiter *rate.Limiter
	// The limiter alone would let a batch, or making up for a timer, pass the count.
	// So the starts of the last period are kept too, with their sum.
	recent  []start
	started int

	// passing has a batch that is not counted yet. Only its attempt finds out which messages run.
	passing *worker
	tooSoon bool      // as of the last look
	holding bool      // a delivery, until due
	due     time.Time // when the start that had to wait last could have been made
}

type start struct {
	at       time.Time
	messages int
}

// newPace returns nil for no rate.
func newPace(r tags.Rate, clock bus.Clock) *pace {
	if r.Count == 0 {
		return nil
	}
	p := &pace{Rate: r, clock: clock}
	p.limiter = rate.NewLimiter(rate.Limit(float64(r.Count)/r.Per.Seconds()), 1+p.within(timerSlack))
	return p
}

// within is how many messages may start in d.
func (p *pace) within(d time.Duration) int { return int(int64(p.Count) * int64(d) / int64(p.Per)) }

func (p *pace) now() time.Time { return p.clock.Now().Add(p.skipped) }

// next returns how long the next start has to wait and, if not at all, how many messages it may have.
func (p *pace) next() (wait time.Duration, most int) {
	now := p.now()
	for len(p.recent) > 0 && now.Sub(p.recent[0].at) >= p.Per {
		p.started, p.recent = p.started-p.recent[0].messages, p.recent[1:]
	}
	wait = time.Duration((1 - p.limiter.TokensAt(now)) / float64(p.limiter.Limit()) * float64(time.Second))
	if p.started >= p.Count {
		wait = max(wait, p.recent[0].at.Add(p.Per).Sub(now))
	}
	return wait, p.Count - p.started
}

func (p *pace) count(messages int) {
	now := p.now()
	counted := now
	if late := now.Sub(p.due); late > 0 && late <= timerSlack {
		counted, p.due = p.due, time.Time{}
	}
	for range messages {
		p.limiter.ReserveN(counted, 1) // one by one, as a batch is more than its burst
	}
	p.recent, p.started = append(p.recent, start{now, messages}), p.started+messages
}

// allowance returns how many of the ready entries the rate lets start now.
func (s *scheduler) allowance() int {
	p := s.pace
	if p.passing != nil || p.holding {
		return 0
	}
	wait, most := p.next()
	if p.tooSoon = wait > 0; !p.tooSoon {
		return most
	}
	if s.untilStop.Err() != nil {
		return 0
	}
	// The driver does the waiting, so that a test bus can skip it.
	d, from := s.ready[0].Delivery, s.ready[0].source
	p.holding, p.due = true, p.now().Add(wait)
	s.countHold(from, 1)
	s.helpers.Go(func() {
		over := d.Hold(s.untilStop, wait)
		s.changing(func() {
			if p.holding = false; over {
				p.skipped += max(p.due.Sub(p.now()), 0)
			}
			s.countHold(from, -1)
		})
	})
	return 0
}

// pacedWant is how many deliveries keep up the rate: those that run, and those that start next.
func (s *scheduler) pacedWant() int {
	batch := min(max(s.route.Batch, 1), s.pace.Count)
	return min(s.running*batch+max(s.pace.within(aim), batch), s.slots)
}

// fetchForPace is for a worker that lacks messages. It asks for no more until they could soon start.
func (s *scheduler) fetchForPace() {
	want := s.pacedWant()
	for _, from := range s.sources {
		if from.want >= want {
			continue
		}
		if wait, _ := s.pace.next(); wait <= aim && (s.pace.passing == nil || s.pace.within(aim) > 0) {
			from.want = want
			from.Want(want)
		}
	}
}

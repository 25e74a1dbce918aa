package intake

import (
	"context"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// maxArrivals is how many deliveries the scheduler is given at once.
	maxArrivals = 256
	// closeTimeout bounds the closing of a source while the host goes on.
	closeTimeout = 30 * time.Second
)

// source is one consumer that feeds a queue's handlers. Most queues have one.
// A stream has a second for its retries, and a replay of the audit log comes
// before the queue's own.
type source struct {
	bus.Consumer
	role

	// The scheduler's mutex guards these.
	inHand            int // not counting those that are lost
	holds             int // of those, how many the driver is holding
	aside, asideBytes int // and how many have come before their time
	window
	behindLog bool // it is not pumped until the audit log has been read
}

// role is what sets a source apart.
type role struct {
	// skip, if set, is [dispatch.Job.Skip].
	skip func(m *bus.Message, subscribed bool) bool
	// passing says that it ends while the host goes on.
	passing bool
	// replayed says that its events come from history.
	replayed bool
	// suspicious makes each delivery count as returned.
	suspicious bool
	// repeats says that its messages come again at the next start, whatever became of them.
	repeats bool
}

func (q *queue) subscription(name string) bus.Subscription {
	return bus.Subscription{
		Queue: name, Topology: q.route.Topology, Workers: q.slots, Prefetch: q.route.Prefetch, Paced: q.pace != nil,
		InOrder: q.route.InOrder() && name != q.route.Returns,
	}
}

// open attaches to the broker. No handler runs until the source is pumped.
func (q *queue) open(ctx context.Context, sub bus.Subscription, r role) (*source, error) {
	consumer, err := q.intake.config.Bus.Consume(ctx, sub)
	if err != nil {
		return nil, err
	}
	s := &source{Consumer: consumer, role: r, window: newWindow(q.leastWant())}
	s.Stalled(0, 0) // a hold keeps no worker here, so the driver is not to guess
	closed := false
	q.locked(func() {
		if closed, q.sources = q.closed, append(slices.Clip(q.sources), s); q.resting {
			s.GiveBack(bus.Pause, nil)
		}
	})
	if closed {
		q.forget(s)
	} else if q.taking.Err() != nil {
		s.Stop()
	}
	return s, nil
}

// openOwn attaches to the queue itself.
func (q *queue) openOwn(ctx context.Context) (*source, error) {
	sub := q.subscription(q.route.Name)
	if q.route.Kind == bus.Stream {
		sub.From = q.intake.config.ListenFrom
	}
	r := role{repeats: !sub.From.IsZero()}
	if q.replay != nil {
		r.skip = q.history.isReplayed
	}
	return q.open(ctx, sub, r)
}

// insist opens a source, however long that takes. It returns nil once the queue stops.
func (q *queue) insist(what string, open func(context.Context) (*source, error)) *source {
	defer q.fault.Store(nil)
	for q.taking.Err() == nil {
		s, err := open(q.taking)
		if err == nil {
			return s
		}
		if q.fault.Store(&err); q.taking.Err() == nil {
			q.log.Warn("cannot "+what+" yet", "cause", err.Error())
		}
		wait.For(q.taking, time.Second)
	}
	return nil
}

// awaitDrained waits until nothing of s is in hand. It reports false if the queue stops first.
func (q *queue) awaitDrained(s *source) bool {
	return q.await(time.Millisecond, func() (drained bool) {
		q.locked(func() { drained = s.inHand == 0 })
		return drained
	})
}

// await reports false if the queue stops first.
func (q *queue) await(every time.Duration, holds func() bool) bool {
	for q.taking.Err() == nil && !holds() {
		wait.For(q.taking, every)
	}
	return q.taking.Err() == nil
}

// forget closes a source that has run dry.
func (q *queue) forget(s *source) {
	q.locked(func() {
		q.sources = slices.DeleteFunc(slices.Clone(q.sources), func(other *source) bool { return other == s })
	})
	ctx, cancel := context.WithTimeout(q.intake.config.Handling, closeTimeout)
	defer cancel()
	if err := s.Close(ctx); err != nil {
		q.log.Warn("cannot close a consumer", "cause", err.Error())
	}
}

// pump passes a source's deliveries to the scheduler, until there are no more.
func (q *queue) pump(s *source) {
	var arrivals []arrival
	deliveries, changed := s.Deliveries(), s.Changed()
	for open := true; open; {
		var d *bus.Delivery
		select {
		case d, open = <-deliveries:
		case <-changed:
			q.noteChange(s)
		case <-q.working.Done():
			return
		}
		for d != nil {
			arrivals, d = append(arrivals, arrival{Delivery: d}), nil
			if len(arrivals) < maxArrivals {
				select {
				case d, open = <-deliveries:
				default:
				}
			}
		}
		q.findLines(s, arrivals)
		// What changed before these arrived has to be dealt with before them.
		select {
		case <-changed:
			q.noteChange(s)
		default:
		}
		q.admit(s, arrivals)
		clear(arrivals)
		arrivals = arrivals[:0]
	}
}

func (q *queue) noteChange(s *source) {
	q.changing(q.sweep)
	if s == q.own {
		q.catchUp()
	}
}

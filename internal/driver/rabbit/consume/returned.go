package consume

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/wait"
)

// A quorum queue keeps returned messages in the order of their return. If a
// consumer takes ten of a thousand and goes away, those ten are now the last.
// But each return adds to a message's count, and an earlier message has never
// been returned less often than a later one. So a reader that keeps order first
// gathers all that has been returned, and sorts it by that count.

const (
	// The prefetch grows in steps, which bound how much comes at once, and how many fresh messages come too.
	stepCount, stepBytes = 256, 8 << 20
	// gatherPatience is how long a silence lasts before the queue is asked whether more can come.
	gatherPatience = time.Second
	// frontPrefetch serves a reader that only passes the front's messages on.
	frontPrefetch = 16
)

// gathering is what a session has found so far. The deliveries are in its backlog.
type gathering struct {
	front, own int  // how many have come from the front, and from the queue itself
	size       int  // of the latter
	fresh      bool // one has come that was never returned
	renewal    *renewal
	news       chan struct{}
}

// beginQueue subscribes to the queue, in which so many messages are ready, and to its front.
func (s *session) beginQueue(ready int) error {
	s.mu.Lock()
	keepsOrder, prefetch := s.keepsOrder(), s.prefetch()
	g := &gathering{news: make(chan struct{}, 1)}
	if keepsOrder {
		s.gathering = g
	}
	s.mu.Unlock()
	if !keepsOrder {
		return cmp.Or(s.listenToFront(frontPrefetch), s.subscribe(prefetch))
	}

	for _, step := range []func() error{
		func() error { return s.gatherFront(g) },
		func() error { return s.gatherReturned(g, ready, prefetch) },
		func() error { return s.renew(g) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering = nil
	s.offerBacklog()
	s.askForResize()
	return nil
}

func (s *session) listenToFront(prefetch int) error {
	if s.queue.Front == "" {
		return nil
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	f := &feed{tag: consumerTag + ".front", prefetch: prefetch, quorum: true, ended: make(chan struct{})}
	s.mu.Lock()
	s.front = f
	s.mu.Unlock()
	return s.listen(f, s.client.Names.Full(s.queue.Front), nil, s.receiveFront)
}

func (s *session) receiveFront(f *feed, from *amqp.Delivery) {
	d := s.newDelivery(f, from)
	d.Redelivered = true // or it would not be there
	s.mu.Lock()
	defer s.mu.Unlock()
	f.unacked++
	switch g := s.gathering; {
	case s.alive.Err() != nil:
	case g != nil && g.renewal != nil && g.renewal.recognise(d):
		wait.Signal(g.news)
	case g != nil && g.own == 0 && g.renewal == nil:
		g.front++
		s.addToBacklog(d)
		wait.Signal(g.news)
	default:
		s.sendToBack(d) // another consumer put it there, so there is no order to keep
	}
}

// gatherFront takes all of the front at once, so that a return keeps its order.
func (s *session) gatherFront(g *gathering) error {
	if s.queue.Front == "" {
		return nil
	}
	state, err := s.client.Count(s.alive, s.ch.Conn, s.queue.Front)
	if err == nil {
		err = s.listenToFront(math.MaxUint16)
	}
	if err != nil {
		return err
	}
	_, err = s.await(g, s.queue.Front, func() bool { return g.front >= min(state.Messages, math.MaxUint16) })
	return err
}

func (s *session) gather(d *delivery) {
	g := s.gathering
	g.own, g.size = g.own+1, g.size+d.size
	g.fresh = g.fresh || d.returns == 0
	s.addToBacklog(d)
	wait.Signal(g.news)
}

// gatherReturned raises the prefetch until a message comes that was never returned, or the queue is empty.
func (s *session) gatherReturned(g *gathering, ready, prefetch int) error {
	for {
		if err := s.subscribe(prefetch); err != nil || !s.isQuorum() {
			return err
		}
		complete, step := false, 0
		more, err := s.await(g, s.queue.Name, func() bool {
			complete = g.fresh || g.own >= ready || s.queue.Ordered || prefetch == math.MaxUint16
			step = min(3*prefetch, stepCount, 1+stepBytes/(1+g.size/max(g.own, 1)))
			return g.fresh || g.own >= min(ready, prefetch)
		})
		if err != nil {
			return err
		}
		if complete || !more || !s.unsubscribe(false) {
			break
		}
		prefetch = min(prefetch+step, math.MaxUint16)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.backlog[g.front:], func(a, b *delivery) int { return cmp.Compare(b.returns, a.returns) })
	s.spoolTail()
	return nil
}

// await reports true once done holds, which is called with the mutex held. It
// gives up if nothing more can come from the queue: messages expire, and
// others may take them.
func (s *session) await(g *gathering, queue string, done func() bool) (bool, error) {
	for empty := false; ; {
		s.mu.Lock()
		finished := done()
		s.mu.Unlock()
		if finished {
			return true, nil
		}
		select {
		case <-g.news:
			empty = false
		case <-s.alive.Done():
			return false, context.Cause(s.alive)
		case <-time.After(gatherPatience):
			// Twice in a row, as the last message may be on its way. The broker
			// sends a standby on an ordered queue nothing.
			state, err := s.client.Count(s.alive, s.ch.Conn, queue)
			if err != nil || empty && state.Messages == 0 || s.queue.Ordered && state.Consumers > 1 {
				return false, err
			}
			empty = state.Messages == 0
		}
	}
}

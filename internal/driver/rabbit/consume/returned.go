package consume

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/fingerprint"
	"github.com/nijn/nijn/internal/wait"
)

// A quorum queue keeps returned messages in the order of their return. If a
// consumer takes ten of a thousand and goes away, those ten are now the last.
// But each return adds to a message's count, and an earlier message has never
// been returned less often than a later one. So a reader that keeps order first
// gathers all that has been returned, and sorts it by that count.

const (
	// Gathering goes in steps, which bound how much comes at once, and how many fresh
	// messages come too. They grow by half where that is more, to keep the feeds few.
	stepCount, stepBytes = 256, 8 << 20
	// In a silence the queue is asked whether more can come, first after askAfter.
	// Unless others are seen to have taken the rest, the silence may last gatherPatience.
	askAfter, gatherPatience = 100 * time.Millisecond, time.Second
	// frontPrefetch, and four times the queue's own, serves a reader that only passes the front's messages
	// on. Where a policy limits the front too, what is fetched makes room for renewals.
	frontPrefetch = 16
)

// gathering is what a session has found so far. The deliveries are in its backlog.
type gathering struct {
	front, own int  // how many have come from the front, and from the queue itself
	size       int  // of the latter
	fresh      bool // one has come that was never returned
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
		if err := s.listenToFront(min(frontPrefetch+4*prefetch, math.MaxUint16)); err != nil {
			return err
		}
		if err := s.subscribe(prefetch); err != nil {
			return err
		}
		return s.awaitRenewals()
	}

	for _, step := range []func() error{
		func() error { return s.gatherFront(g) },
		func() error { return s.gatherReturned(g, ready, prefetch) },
		func() error { return s.renewGathered(g) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sortGathered()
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
	s.mu.Lock()
	f := s.newFeed(prefetch, true)
	f.front, s.front = true, f
	s.mu.Unlock()
	return s.listen(f, s.client.Names.Full(s.queue.Front), nil, s.receiveFront)
}

func (s *session) receiveFront(f *feed, from *amqp.Delivery) {
	d := s.newDelivery(f, from)
	d.Redelivered = true // or it would not be there
	d.print = fingerprint.Of(&d.Message)
	s.mu.Lock()
	defer s.mu.Unlock()
	f.unacked++
	switch g := s.gathering; {
	case s.alive.Err() != nil:
	case g != nil:
		g.front++
		s.addToBacklog(d)
		wait.Signal(g.news)
	case slices.Contains(s.doubtful, d.copyID()):
		s.ack(d)
	default:
		s.sendToBack(d) // another consumer put it there, so there is no order to keep
	}
}

// gatherFront takes all of the front at once, so that a return keeps its order.
func (s *session) gatherFront(g *gathering) error {
	if s.queue.Front == "" {
		return nil
	}
	state, err := s.count(s.queue.Front)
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
	d.print = fingerprint.Of(&d.Message)
	g.fresh = g.fresh || d.returns == 0
	s.addToBacklog(d)
	wait.Signal(g.news)
}

// gatherReturned subscribes again and again, until a message comes that was never returned, or the queue is empty.
func (s *session) gatherReturned(g *gathering, ready, step int) error {
	for asked := 0; ; {
		if err := s.subscribe(step); err != nil {
			return err
		}
		s.answered.Store(true)
		asked += step
		complete := false
		more, err := s.await(g, s.queue.Name, func() bool {
			complete = g.fresh || g.own >= ready || s.queue.Ordered || !s.isQuorum()
			step = min(max(min(3*asked, stepCount, 1+stepBytes/(1+g.size/max(g.own, 1))), asked/2), math.MaxUint16)
			return !s.isQuorum() || g.fresh || g.own >= min(ready, asked)
		})
		if err != nil {
			return err
		}
		if complete || !more || !s.unsubscribe(false) {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sortGathered()
	return nil
}

// sortGathered puts the backlog in the queue's order, and drops what an interrupted renewal has left twice.
func (s *session) sortGathered() {
	rank := func(d *delivery) (part, within int64) {
		switch {
		case d.place > 0:
			return 0, d.place
		case d.feed.front:
			return 1, 0
		}
		return 2, -d.returns
	}
	slices.SortStableFunc(s.backlog, func(a, b *delivery) int {
		aPart, aWithin := rank(a)
		bPart, bWithin := rank(b)
		return cmp.Or(cmp.Compare(aPart, bPart), cmp.Compare(aWithin, bWithin), cmp.Compare(a.returns, b.returns))
	})

	s.dropRenewed()
	s.spoolTail()
}

// dropRenewed acknowledges each message of a sorted backlog whose copy is there too.
func (s *session) dropRenewed() {
	copies, unmatched := map[copyID]bool{}, map[string]int{}
	for _, d := range s.backlog {
		switch {
		case d.place > 0 && copies[d.copyID()]:
			s.discard(d)
		case d.place > 0:
			copies[d.copyID()] = true
			unmatched[d.print]++
		// Without an id, it may be another message that looks the same.
		case d.ID != "" && unmatched[d.print] > 0 && (d.feed.front || d.returns > 0):
			unmatched[d.print]--
			s.discard(d)
		}
	}
	s.backlog = slices.DeleteFunc(s.backlog, (*delivery).isDiscarded)
}

// await reports true once done holds, which is called with the mutex held. It
// gives up if nothing more can come from the queue: messages expire, and
// others may take them.
func (s *session) await(g *gathering, queue string, done func() bool) (bool, error) {
	heard, lastReady, wasShared := time.Now(), time.Now(), false
	for {
		s.mu.Lock()
		finished, own := done(), 1
		if queue == s.queue.Name {
			own = s.ownConsumers()
		}
		s.mu.Unlock()
		if finished {
			return true, nil
		}
		select {
		case <-g.news:
			heard, lastReady, wasShared = time.Now(), time.Now(), false
		case <-s.alive.Done():
			return false, context.Cause(s.alive)
		case <-time.After(askAfter):
			state, err := s.count(queue)
			if state.Messages > 0 {
				lastReady = time.Now()
			}
			// Twice in a row, as the last message may be on its way.
			shared := state.Messages == 0 && state.Consumers > own && !s.hasOneReader()
			// The broker sends a standby on an ordered queue nothing.
			standby := s.queue.Ordered && state.Consumers > 1 && time.Since(heard) > gatherPatience
			if err != nil || shared && wasShared || standby || time.Since(lastReady) > 2*gatherPatience {
				return false, err
			}
			wasShared = shared
		}
	}
}

package consume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

// ackPause lets the last acks reach a busy quorum queue. Closing the channel
// right behind them makes the broker forget them.
const ackPause = 100 * time.Millisecond

// session is a consumer's time on one channel. Delivery tags mean something
// only there, so each delivery is settled through its own session.
//
// One goroutine for each subscription receives, and never waits for the broker
// or the reader: the AMQP client would buffer without bound meanwhile. Another,
// in run, makes the requests.
//
// A session ends at once if its channel is lost. Otherwise it ends in steps:
// closing, when nothing more is offered; leaving, if it waits for what is lent
// to be settled so that a new session can begin; and retiring, when it
// completes its moves and acks.
type session struct {
	*consumer
	ch   *transport.Channel
	acks *acks
	lock *lock.Lock // nil if the queue may have many readers
	// mover serves Move, and renewer the renewals at the back of the queue.
	mover, renewer mover
	warned         atomic.Bool // of a renewal that failed
	began          time.Time
	onTrial        bool // the sessions before it have crashed

	alive context.Context         // ends when the channel has closed
	fail  context.CancelCauseFunc // closes it
	wake  chan struct{}           // tells run that there may be something to do

	// asking is held for each request, since the AMQP client matches answers only by their type.
	asking    sync.Mutex
	barriers  barriers
	roundTrip time.Duration

	// The consumer's mutex guards these.
	hand
	flow
	rivals
	streaming
	gathering *gathering // set while returned messages are put in order
	doubtful  []copyID   // copies that were not confirmed, and whose originals are in hand
	// frontFault is why the last of those was not.
	frontFault error
}

// attach declares the topology and starts a session.
func (c *consumer) attach(ctx context.Context, conn *transport.Connection) (*session, error) {
	s := &session{consumer: c, began: time.Now(), onTrial: c.isolation.isWanted(), wake: make(chan struct{}, 1), hand: hand{lent: map[uint64]*delivery{}}}
	c.answered.Store(false)
	s.mover.session, s.mover.attempt = s, s.tryMoves
	s.renewer.session, s.renewer.attempt = s, s.tryRenewals
	s.alive, s.fail = context.WithCancelCause(c.trying)
	if err := s.prepare(ctx, func() error { return s.open(conn) }); err != nil {
		if s.alive.Err() != nil && errors.Is(err, context.Canceled) {
			err = context.Cause(s.alive)
		}
		s.end(err)
		if errors.Is(err, context.DeadlineExceeded) && c.mayBeHung() {
			err = fmt.Errorf("%w; %w", err, errHung)
		}
		return nil, fmt.Errorf("consume queue %q: %w", c.fullName, transport.Refused(err))
	}
	c.session.Store(s)
	return s, nil
}

// prepare runs the steps before a session reads. A stop ends them, unless
// messages have been fetched already, which may have to be renewed first.
func (s *session) prepare(ctx context.Context, steps func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.taking, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.gathering == nil && s.feed == nil {
			s.fail(bus.ErrClosed)
			cancel()
		}
	})()
	return s.client.Await(ctx, steps)
}

func (s *session) open(conn *transport.Connection) (err error) {
	if s.ch, err = s.openChannel(conn); err != nil {
		return err
	}
	s.acks = newAcks(s.ch.Ack, func(tag uint64) error { return s.ch.Nack(tag, false, true) })
	s.client.Spawn(func() { s.fail(explainClose(s.ch.Reason())) })
	context.AfterFunc(s.alive, func() { _ = s.ch.Close() })

	if err := s.joinLock(s.ch.Conn); err != nil {
		return err
	}
	if s.lock != nil && !s.lock.IsOurs() {
		s.setStandby(true)
		return context.Cause(s.lock.Alive)
	}
	return s.beginReading()
}

// openChannel declares the topology on what is then the session's channel, so
// that consumers which attach together need no more channels than they keep.
func (s *session) openChannel(conn *transport.Connection) (*transport.Channel, error) {
	d := s.client.Declarer(conn)
	defer d.Close()
	if err := s.declareWith(d); err != nil {
		return nil, err
	}
	s.noteAttached()
	if s.reader != nil {
		switch located, err := s.reader.Locate(s.trying, conn); {
		case err != nil:
			return nil, err
		case located != conn:
			return located.OpenChannel()
		}
	}
	return d.HandOver()
}

// count asks about a queue on the session's channel.
func (s *session) count(queue string) (amqp.Queue, error) {
	return s.client.CountOn(s.alive, s.ch, &s.asking, queue)
}

// beginReading subscribes, once the session is the queue's reader.
func (s *session) beginReading() error {
	s.setStandby(false)
	if s.reader != nil {
		return s.beginStream()
	}
	ready, err := s.meetRivals()
	if err != nil {
		return err
	}
	return s.beginQueue(ready)
}

// run steers the session until it is to end, and says why.
func (s *session) run() error {
	if s.standby.Load() {
		if err := s.awaitLock(); err != nil {
			return err
		}
		if err := s.prepare(context.Background(), s.beginReading); err != nil {
			s.fail(err)
			s.letOthersTry()
			return err
		}
		s.log.Info("took over as the queue's one reader")
	}
	stop, review := s.taking.Done(), time.NewTimer(s.nextReview())
	defer review.Stop()
	for {
		if over, err := s.adjust(); over || err != nil {
			return err
		}
		select {
		case <-s.wake:
		case <-review.C:
			s.review()
			review.Reset(s.nextReview())
		case <-stop:
			stop = nil
			s.stopFetching()
		case <-s.holding.Done():
			if stop != nil {
				s.stopFetching()
			}
			return bus.ErrClosed
		case <-s.alive.Done():
			return context.Cause(s.alive)
		}
	}
}

// review looks at what the broker gives no notice of.
func (s *session) review() {
	s.countRivals()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countStuckMoves()
	s.shareGathered()
	if s.unsure && len(s.lent)+len(s.backlog) == 0 && !s.closing {
		s.restart()
	}
}

// retire completes the settlements under way, and gives the rest back by closing the channel.
func (s *session) retire(cause error) {
	s.mu.Lock()
	s.closing, s.retiring = true, true
	s.mu.Unlock()
	s.mover.finish()
	s.renewer.finish()
	if s.alive.Err() == nil {
		s.finishStream()
	}
	wait.For(s.alive, ackPause-time.Since(s.acks.flush()))
	s.fail(cause)
	_ = s.ch.Close() // if it fails, the channel is gone anyway
	s.end(cause)
	s.leaveGhost()
	if s.handOver {
		s.releaseLock()
	}
}

// end tells the reader that the session's deliveries are lost.
func (s *session) end(cause error) {
	s.fail(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	s.dropUnread()
	s.dropBacklog()
	wait.Signal(s.changed)
}

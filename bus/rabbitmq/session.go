package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

const (
	consumerTag = "nijn"
	// ackPause lets the last acks reach a busy quorum queue. Closing the
	// channel right behind them makes the broker forget them.
	ackPause = 100 * time.Millisecond
)

// session is a consumer's time on one channel. Delivery tags mean something
// only there, so each delivery is settled through its own session.
type session struct {
	*consumer
	prefetch int
	ch       *transport.Channel
	incoming <-chan amqp.Delivery
	acks     *acks
	mover    mover
	streaming

	alive context.Context         // ends when the channel has closed
	fail  context.CancelCauseFunc // closes it

	inHand   atomic.Int64  // offered, and not yet acknowledged
	settling atomic.Int64  // of those, the ones whose Ack or Move is under way
	finished atomic.Int64  // acknowledged
	settled  chan struct{} // signalled when inHand falls

	lastGot  uint64      // the tag of the last message fetched from the quarantine
	suspects bool        // the quarantine may hold messages
	marked   atomic.Bool // it may hold marks for the delivery in hand
}

// attach declares the topology and starts a session.
func (c *consumer) attach(ctx context.Context, conn *transport.Connection) (*session, error) {
	s := &session{consumer: c, prefetch: c.nextPrefetch, settled: make(chan struct{}, 1)}
	s.mover.session = s
	s.alive, s.fail = context.WithCancelCause(c.trying)
	if err := c.bus.Await(ctx, func() error { return s.open(conn) }); err != nil {
		if s.alive.Err() != nil && errors.Is(err, context.Canceled) {
			err = context.Cause(s.alive)
		}
		s.fail(err)
		if e, ok := errors.AsType[*amqp.Error](err); ok && e.Code == amqp.InternalError || errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w; %w", err, errHung)
		}
		return nil, fmt.Errorf("consume queue %q: %w", c.full.queue, err)
	}
	c.session.Store(s)
	return s, nil
}

func (s *session) open(conn *transport.Connection) (err error) {
	if err := s.declare(conn); err != nil {
		return err
	}
	if s.ch, err = conn.OpenChannel(); err != nil {
		return err
	}
	s.acks = newAcks(s.ch.Ack, max(1, (s.prefetch-s.sub.Workers)/4))
	s.bus.Spawn(func() { s.fail(s.ch.Reason()) })
	if s.reader != nil {
		context.AfterFunc(s.alive, func() { _ = s.ch.Close() })
		return s.openStream()
	}
	s.suspects = s.queue.Quarantine != "" && !s.queue.Ordered && s.mayHaveSuspects()
	if err = s.ch.Qos(s.prefetch, 0, false); err == nil {
		s.incoming, err = s.ch.Consume(s.full.queue, consumerTag, false, false, false, false, nil)
	}
	context.AfterFunc(s.alive, func() { _ = s.ch.Close() })
	return err
}

// pump passes deliveries on until there will be no more, and says why.
func (s *session) pump() error {
	if s.reader != nil {
		return s.pumpStream()
	}
	if s.queue.Ordered {
		return s.pumpInOrder()
	}
	stop, tune := s.taking.Done(), tuner{prefetch: s.prefetch, workers: s.sub.Workers, since: time.Now()}
	review := time.NewTimer(reviewEvery)
	if s.suspects {
		review.Reset(reviewSoon)
	}
	defer review.Stop()
	for {
		select {
		case d, ok := <-s.incoming:
			switch {
			case !ok:
				return s.ended()
			case d.Redelivered && s.queue.Quarantine != "":
				s.quarantineRun(&d)
				review.Reset(reviewSoon)
			default:
				inHand := s.inHand.Load()
				s.offerAfterSuspects(&d)
				if s.tuned && stop != nil {
					if better := tune.observe(len(d.Body), inHand, s.finished.Load()); better > 0 && s.cancelWhenFull(d.DeliveryTag) {
						s.nextPrefetch, stop = better, nil
					}
				}
			}
		case <-review.C:
			s.reviewQuarantine()
			review.Reset(reviewEvery)
		case <-stop:
			stop = nil
			s.cancel()
		}
	}
}

// cancel closes incoming, behind what was fetched. So does a failure.
func (s *session) cancel() { _ = s.ch.Cancel(consumerTag, false) }

var errCancelled = errors.New("the broker cancelled the consumer, as it does when a queue is deleted")

// ended explains why incoming has closed.
func (s *session) ended() error {
	if !s.ch.IsClosed() {
		return errCancelled
	}
	s.recall()
	return s.ch.Reason()
}

// recall drops what was fetched and not yet taken. The broker will deliver it again.
func (s *session) recall() {
	for range len(s.out) {
		select {
		case d := <-s.out:
			if from := d.Receipt.(*delivery).session; from != s && !from.ch.IsClosed() {
				s.out <- d
			}
		default:
		}
	}
}

func (s *session) offer(d *delivery) {
	s.inHand.Add(1)
	select {
	case s.out <- &d.Delivery:
		return
	default:
	}
	select {
	case s.out <- &d.Delivery:
	case <-s.holding.Done():
	case <-s.alive.Done():
	}
}

// waitBelow waits until fewer than n deliveries are in hand. It fails if ctx or the channel ends.
func (s *session) waitBelow(ctx context.Context, n int) bool {
	for s.inHand.Load() >= int64(n) {
		select {
		case <-s.settled:
		case <-ctx.Done():
			return false
		case <-s.alive.Done():
			return false
		}
	}
	return ctx.Err() == nil
}

// retire closes the channel once its deliveries are settled, or no longer will be.
func (s *session) retire() {
	defer s.fail(nil)
	s.waitBelow(s.holding, 1)
	s.finishSettling()
	s.leaveStream()
	if !s.ch.IsClosed() {
		s.clearMarks()
	}
	wait.For(s.alive, ackPause-time.Since(s.acks.flush()))
	_ = s.ch.Close() // if it fails, the channel is gone anyway
}

// finishSettling waits for the settlements under way, unless an outage or alarm holds them up.
func (s *session) finishSettling() {
	for s.settling.Load() > 0 {
		select {
		case <-s.settled:
		case <-s.alive.Done():
			return
		case <-time.After(ackPause):
			if s.bus.Health() != nil {
				return
			}
		}
	}
}

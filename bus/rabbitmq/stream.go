package rabbitmq

import (
	"context"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/internal/wait"
)

// A stream's acks only ask for more, so they can be few and late.
const (
	streamPrefetch = 2048
	streamAckDelay = 100 * time.Millisecond
)

// streaming is the part of a session that only a stream needs.
type streaming struct {
	position   *position // nil if it reads only history
	progress   *progress // nil while it stands by
	turn       *turn     // nil in both cases
	stopSaving context.CancelFunc
}

// whileTaking returns a context that ends with the channel, or when the consumer is stopped.
func (s *session) whileTaking() (context.Context, func()) {
	ctx, cancel := context.WithCancel(s.alive)
	detach := context.AfterFunc(s.taking, cancel)
	return ctx, func() { detach(); cancel() }
}

// openStream begins to read, unless it is another reader's turn.
func (s *session) openStream() (err error) {
	s.acks.delay = streamAckDelay
	if err := s.ch.Qos(s.sub.Prefetch, 0, false); err != nil {
		return err
	}
	ctx, cancel := s.whileTaking()
	defer cancel()
	if !s.sub.HistoryOnly {
		if s.position, err = s.claimPosition(ctx); err != nil {
			return err
		}
		ours, err := s.position.isOurs(ctx)
		if err != nil {
			return err
		}
		if !ours {
			s.reader.shown.Store(nil)
			return nil
		}
	}
	return s.beginReading(ctx)
}

func (s *session) pumpStream() error {
	ctx, cancel := s.whileTaking()
	defer cancel()
	err := s.readStream(ctx)
	if s.taking.Err() == nil {
		// The turn may be another's by now, so what was fetched must not run here.
		s.fail(err)
		s.recall()
		return context.Cause(s.alive)
	}
	return err
}

func (s *session) readStream(ctx context.Context) error {
	if s.progress == nil {
		select {
		case <-s.position.granted:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.beginReading(ctx); err != nil {
			return err
		}
		s.log.Info("took over the stream")
	}
	for stop := ctx.Done(); ctx.Err() == nil; {
		var from amqp.Delivery
		var ok bool
		select {
		case from, ok = <-s.incoming:
		case <-stop:
			continue
		}
		if !ok {
			return s.ended()
		}
		if s.sub.HistoryOnly && offsetOf(&from) >= s.progress.end {
			s.progress.reachEnd()
			// If the channel is lost before all is settled, the next session has to read the rest again.
			if !s.waitBelow(ctx, 1) {
				return ctx.Err()
			}
			s.stopTaking()
			return nil
		}
		if err := s.offerFromStream(ctx, &from); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *session) offerFromStream(ctx context.Context, from *amqp.Delivery) error {
	// Some brokers send whole chunks, whatever the prefetch.
	if !s.waitBelow(ctx, s.sub.Prefetch) {
		return ctx.Err()
	}
	d := s.newDelivery(from)
	d.offset = offsetOf(from)
	delete(d.Headers, streamOffset)
	wanted, again := s.progress.take(d.offset, &d.Message)
	if s.turn != nil && d.offset%saveAfter == 0 {
		wait.Signal(s.turn.due)
	}
	if !wanted || isMarker(from) {
		s.progress.settle(d.offset)
		s.acks.add(d.tag)
		return nil
	}

	blame := &s.reader.began
	d.Redelivered, d.Replayed, d.Lethal = again, d.offset < s.progress.end, slices.Contains(blame.Lethal, d.offset)
	if blame.Suspicion.covers(d.offset) {
		return s.offerAlone(ctx, d)
	}
	s.offer(d)
	return nil
}

// offerAlone runs a suspect so that a death can be laid at its door, and at no other.
func (s *session) offerAlone(ctx context.Context, d *delivery) error {
	if !s.waitBelow(ctx, 1) {
		return ctx.Err()
	}
	release, ok := s.owner.takeSolitary(ctx)
	if !ok {
		return ctx.Err()
	}
	defer release()
	if err := s.turn.saveAlone(ctx, d.offset); err != nil {
		return err
	}
	s.offer(d)
	s.waitBelow(ctx, 1)
	return s.turn.save(ctx)
}

// leaveStream saves the place for the last time, and only then lets the next reader in.
func (s *session) leaveStream() {
	if s.turn != nil && s.alive.Err() == nil {
		s.stopSaving()
		if err := s.turn.finish(s.alive); err != nil {
			s.log.Warn("cannot save the place in the stream; the next reader repeats what came since the last save", "cause", err.Error())
		}
	}
	if s.position != nil {
		_ = s.position.ch.Close() // if it fails, the channel is gone anyway
	}
}

package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// consumer keeps one queue consumed, through one session after another.
type consumer struct {
	bus   *transport.Client
	owner *Bus
	leave func()
	sub   bus.Subscription
	queue bus.Queue
	full  fullNames
	log   *slog.Logger
	out   chan *bus.Delivery

	reader *reader // set for a stream

	tuned        bool // it picks its own prefetch
	nextPrefetch int

	fault   atomic.Pointer[error] // why there is no session
	session atomic.Pointer[session]

	// The three steps of leaving: take no more, settle up, stop trying to.
	taking, holding, trying             context.Context
	stopTaking, stopHolding, stopTrying context.CancelFunc
	sessions                            sync.WaitGroup
	done                                chan struct{}

	// declaring keeps a declaration that is under way from undoing dropPrivate.
	declaring sync.RWMutex
	dropped   bool
}

// fullNames is a subscription as the broker knows it.
type fullNames struct {
	queue, quarantine, position string
	topology                    bus.Topology
}

// Consume implements [bus.Bus].
func (owner *Bus) Consume(ctx context.Context, sub bus.Subscription) (bus.Consumer, error) {
	b := owner.client
	queue, ok := sub.Topology.Queue(sub.Queue)
	if !ok {
		return nil, fmt.Errorf("consume queue %q: it is not in the subscription's topology", sub.Queue)
	}
	topology, err := b.Names.Topology(sub.Topology)
	if err != nil {
		return nil, err
	}
	reader, err := newReader(sub, queue)
	if err != nil {
		return nil, err
	}
	sub.Workers = max(sub.Workers, 1)
	tuned := false
	switch {
	case queue.Ordered:
		sub.Workers, sub.Prefetch = 1, 1
	case sub.Prefetch > 0:
	case reader != nil:
		sub.Prefetch = max(firstPrefetch(sub.Workers), streamPrefetch)
	case queue.AutoDelete || queue.Kind == bus.Quorum && queue.Quarantine == "":
		// Cancelling would delete the one, and nothing would put the other's returned messages back in order.
		sub.Prefetch = max(firstPrefetch(sub.Workers), fixedPrefetch)
	default:
		sub.Prefetch, tuned = firstPrefetch(sub.Workers), true
	}
	c := &consumer{
		bus: b, owner: owner, sub: sub, queue: queue, reader: reader, log: b.Log.With("queue", b.Names.Full(sub.Queue)),
		full: fullNames{b.Names.Full(queue.Name), b.Names.Full(queue.Quarantine), b.Names.Full(queue.Position), topology},
		out:  make(chan *bus.Delivery, max(sub.Prefetch, maxPrefetch)), done: make(chan struct{}),
		tuned: tuned, nextPrefetch: sub.Prefetch,
	}
	c.trying, c.stopTrying = context.WithCancel(b.Life)
	c.holding, c.stopHolding = context.WithCancel(c.trying)
	c.taking, c.stopTaking = context.WithCancel(c.holding)

	var first *session
	err = b.Insist(ctx, func(conn *transport.Connection) (err error) {
		first, err = c.attach(ctx, conn)
		return err
	})
	if err != nil {
		c.stopTrying()
		return nil, err
	}
	c.leave = b.Join(&transport.User{Topology: topology, Declare: c.declare, Close: c.Close})
	if !b.Spawn(func() { c.run(first) }) {
		return nil, bus.ErrClosed
	}
	return c, nil
}

func (c *consumer) run(s *session) {
	defer close(c.done)
	for retries := transport.NewBackoff(); s != nil; {
		began := time.Now()
		err := s.pump()
		var next *session
		if c.taking.Err() == nil && c.nextPrefetch != s.prefetch && !s.ch.IsClosed() {
			next, err = c.attach(c.taking, s.ch.Conn)
		}
		// Only now, or Health would take its closed channel for a fault.
		c.sessions.Go(s.retire)
		if s = next; s == nil && c.taking.Err() == nil {
			retries.Recovered(began)
			s = c.reattach(err, retries)
		}
	}
	close(c.out)
	c.sessions.Wait()
}

// reattach tries until it has a session, or the consumer is stopped.
func (c *consumer) reattach(cause error, retries *transport.Backoff) *session {
	for {
		c.setFault(cause)
		if retries.Remind() {
			c.log.Warn("not consuming; trying again", "cause", cause.Error())
		}
		if !retries.Wait(c.taking) {
			return nil
		}
		conn, err := c.bus.Receiving(c.taking)
		if err != nil {
			return nil
		}
		// A call that the broker never answers keeps its channel, so we do not
		// give up on it and pile up more. We say what it means.
		hung := time.AfterFunc(hungAfter, func() {
			c.setFault(errHung)
			c.log.Error("not consuming", "cause", errHung.Error())
		})
		s, err := c.attach(c.taking, conn)
		hung.Stop()
		if err == nil {
			c.log.Info("consuming again")
			return s
		}
		if c.taking.Err() != nil {
			return nil
		}
		cause = err
	}
}

const hungAfter = 10 * time.Second

var errHung = errors.New("the broker does not answer for this queue; if it has a majority of its nodes, " +
	"the queue was lost in a crash just after it was made: delete it, and it is declared again")

func (c *consumer) setFault(err error) {
	c.fault.Store(&err)
	c.session.Store(nil)
}

func (c *consumer) Deliveries() <-chan *bus.Delivery { return c.out }

func (c *consumer) Health() error {
	if c.taking.Err() != nil {
		return fmt.Errorf("the consumer has stopped: %w", bus.ErrClosed)
	}
	s := c.session.Load()
	switch {
	case s == nil:
		return *c.fault.Load()
	case s.ch.IsClosed():
		return s.ch.Reason()
	}
	return s.mover.health()
}

func (c *consumer) Stop() { c.stopTaking() }

func (c *consumer) Close(ctx context.Context) error {
	c.leave()

	c.stopHolding()
	defer c.stopTrying()
	select {
	case <-c.done:
		c.dropPrivate(ctx)
		return nil
	case <-ctx.Done():
		return fmt.Errorf("close the consumer of queue %q: %w; the broker delivers again what is unsettled", c.full.queue, ctx.Err())
	}
}

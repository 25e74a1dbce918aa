// Package consume keeps a RabbitMQ queue or stream consumed.
//
// Start with [Open]. A consumer goes through one session after another, each
// on a channel of its own. What happens to a message is decided above the
// driver; this package only sees to it that none is lost, held back or reordered.
package consume

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/budget"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/stream"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

type consumer struct {
	client   *transport.Client
	sub      bus.Subscription
	queue    bus.Queue
	fullName string
	topology bus.Topology // with full names
	log      *slog.Logger
	out      chan *bus.Delivery
	closeOut func()
	changed  chan struct{}
	leave    func()
	reader   *stream.Reader // set for a stream
	temporary

	// mu guards the budget, the pause and each session's deliveries.
	mu     sync.Mutex
	budget budget.Budget
	pause  *pause // nil unless it is paused

	// These pass from one session to the next.
	keptLock  atomic.Pointer[lock.Lock]
	ghost     ghost
	flapping  flapping
	isolation isolation

	session atomic.Pointer[session]
	fault   atomic.Pointer[fault] // why there is no session
	standby atomic.Bool
	// answered says that the queue has taken a subscription of the session that is being attached.
	answered atomic.Bool

	// The three steps of leaving: take no more, settle no more, stop trying to.
	taking, holding, trying             context.Context
	stopTaking, stopHolding, stopTrying context.CancelFunc
	done                                chan struct{}
	// doubt is set by the time of done, if leaving may have doubled a message.
	doubt error
}

// Open implements [bus.Bus.Consume].
func Open(ctx context.Context, client *transport.Client, sub bus.Subscription) (bus.Consumer, error) {
	queue, err := sub.Check()
	if err != nil {
		return nil, err
	}
	c := &consumer{
		client: client, sub: sub, queue: queue, fullName: client.Names.Full(queue.Name), budget: budget.For(sub, queue),
		changed: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if c.topology, err = client.Names.Topology(sub.Topology); err != nil {
		return nil, err
	}
	c.log = client.Log.With("queue", c.fullName)
	c.out = make(chan *bus.Delivery, c.budget.Capacity())
	c.closeOut = sync.OnceFunc(func() { close(c.out) })
	if queue.Kind == bus.Stream {
		c.reader = stream.NewReader(client, c.log, sub)
	}
	c.trying, c.stopTrying = context.WithCancel(client.Life)
	c.holding, c.stopHolding = context.WithCancel(c.trying)
	c.taking, c.stopTaking = context.WithCancel(c.holding)

	var first *session
	var crash error
	err = client.Insist(ctx, func(conn *transport.Connection) (err error) {
		if first, err = c.attach(ctx, c.connection(conn)); err == nil {
			return nil
		}
		// One queue is no reason to keep the reader's others from starting. A replay has no others.
		if isCrash(err) && c.isolation.crashes > 0 && !sub.HistoryOnly {
			crash = err
			c.setFault(fault{cause: crash})
			return nil
		}
		return c.isolation.noteEnd(err)
	})
	if err != nil {
		c.stopTrying()
		return nil, err
	}
	c.leave = client.Join(&transport.User{Topology: c.topology, Declare: c.declare, Close: c.Close})
	if !client.Spawn(func() { c.run(first, crash) }) {
		return nil, bus.ErrClosed
	}
	return c, nil
}

// run takes the first session, or why there is none.
func (c *consumer) run(s *session, whyNone error) {
	defer close(c.done)
	retries := transport.NewBackoff()
	if s == nil {
		s = c.reattach(whyNone, false, retries)
	}
	for s != nil {
		began := time.Now()
		cause := s.run()
		planned := errors.Is(cause, bus.ErrGivenBack)
		if planned {
			c.setFault(fault{})
		}
		s.retire(cause)
		if c.taking.Err() != nil {
			c.doubt = s.doubt()
		}
		retries.Recovered(began)
		s = c.reattach(cause, planned, retries)
	}
	c.releaseLock()
	c.closeOut()
}

// reattach tries until it has a session, or the consumer is stopped.
func (c *consumer) reattach(cause error, planned bool, retries *transport.Backoff) *session {
	for ; c.taking.Err() == nil; planned = false {
		cause = c.isolation.noteEnd(cause)
		if planned = c.sitOutPause() || planned; c.taking.Err() != nil {
			break
		}
		known := fault{}
		if _, down := c.client.ReceivingNow(); !planned || down != nil {
			known.cause = cause
			c.setFault(known)
			if retries.Remind() || c.isolation.strikes == 1 {
				c.log.Warn("not consuming; trying again", "cause", cause.Error())
			}
			retries.Wait(c.taking)
		}
		c.restAfterCrash()
		conn, err := c.client.Receiving(c.taking)
		if err != nil || !c.outwaitGhost(conn) {
			return nil
		}
		if pause := c.flapping.pause(); pause > 0 && (!wait.For(c.taking, pause) || conn.Gone()) {
			continue
		}
		// A call that the broker never answers keeps its channel, so we do not
		// give up on it and pile up more. We say what it means.
		known.asked = time.Now()
		c.setFault(known)
		hung := time.AfterFunc(hungAfter, func() {
			if errors.Is(c.Health(), errHung) {
				c.log.Error("not consuming", "cause", errHung.Error())
			}
		})
		s, err := c.attach(context.Background(), c.connection(conn))
		hung.Stop()
		if err == nil {
			if !planned {
				c.log.Info("consuming again")
			}
			return s
		}
		c.letOthersTry()
		cause = err
	}
	return nil
}

// letOthersTry gives up the lock after a failure to begin, unless no standby could do better.
func (c *consumer) letOthersTry() {
	if !c.client.Blocked() {
		c.releaseLock()
	}
}

func (c *consumer) releaseLock() {
	if l := c.keptLock.Swap(nil); l != nil {
		l.Release()
	}
}

func (c *consumer) Deliveries() <-chan *bus.Delivery { return c.out }

func (c *consumer) Changed() <-chan struct{} { return c.changed }

func (c *consumer) Stalled(int, int) {}

func (c *consumer) Working(int) {}

func (c *consumer) HasAll(int) bool { return false }

func (c *consumer) State() bus.State {
	return bus.State{Standby: c.standby.Load(), Remade: int(c.remade.Load())}
}

func (c *consumer) History() bus.History {
	if c.reader == nil {
		return bus.History{}
	}
	return c.reader.History()
}

func (c *consumer) Stop() { c.stopTaking() }

func (c *consumer) Close(ctx context.Context) error {
	c.leave()
	c.stopHolding()
	defer c.stopTrying()
	select {
	case <-c.done:
		c.dropPrivate(ctx)
		return c.doubt
	case <-ctx.Done():
		return fmt.Errorf("close the consumer of queue %q: %w; the broker delivers again what is unsettled", c.fullName, ctx.Err())
	}
}

// Package lock lets one process at a time do something, by way of a quorum
// queue with a single active consumer.
//
// The broker delivers to one of that queue's consumers, and does not say which.
// So contenders publish probes, and the one that receives anything has the
// lock. It leaves one message unacknowledged, which the broker hands to its heir.
//
// Start with [Join] for a lasting lock, or [Compact] for one change.
package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// probeName is stored on brokers.
	probeName = "nijn.Knock"
	prefetch  = 64

	// RenewEvery is how often the unacknowledged message is replaced, so that no ack timeout takes it back.
	RenewEvery = 2 * time.Second

	// A contender waits for a delivery briefly if another was there before it, and long if none was.
	patienceOfLatecomer = 150 * time.Millisecond
	patienceOfFirst     = 2 * time.Second
)

// Lock is one contender's place in line. It is on the connection whose work it
// guards, so that the broker frees the lock no sooner than it takes back that
// connection's messages.
type Lock struct {
	// Alive ends, with the cause, when the lock or the place in line is gone.
	Alive context.Context
	// Granted is closed once the lock is this contender's.
	Granted <-chan struct{}

	client *transport.Client
	queue  string
	*seat
	end context.CancelCauseFunc

	firstProbe string // its id, which is also the correlation id of all the contender's probes
	unopposed  atomic.Bool
	lastRival  atomic.Int64 // when a probe of another contender last came, in Unix nanoseconds
	echo       atomic.Pointer[echo]
}

// echo is a probe that its sender waits to receive.
type echo struct {
	id    string
	heard chan struct{}
}

// Keeper is shown each message that is no probe, and reports whether the heir
// is to get it in place of the one before.
type Keeper func(*amqp.Delivery) (keep bool, err error)

// Join gets in line for the lock, until ctx ends or Release is called. keeper may be nil.
func Join(ctx context.Context, client *transport.Client, conn *transport.Connection, queue string, keeper Keeper) (*Lock, error) {
	// A keeper's message has to be back before the heir begins, which takes closing a channel.
	seat, err := takeSeat(client, conn, queue, keeper != nil)
	if err != nil {
		return nil, explain(client, queue, err)
	}
	granted := make(chan struct{})
	l := &Lock{Granted: granted, client: client, queue: queue, seat: seat, firstProbe: rand.Text()}
	l.Alive, l.end = context.WithCancelCause(ctx)
	if !client.Spawn(func() { l.end(l.explain(l.receive(granted, keeper))) }) {
		l.end(bus.ErrClosed)
		return nil, bus.ErrClosed
	}
	context.AfterFunc(l.Alive, l.leave)

	// While the broker takes no publishes, the message that an earlier holder left has to do.
	if !client.Blocked() {
		brief, cancel := context.WithTimeout(l.Alive, patienceOfFirst)
		defer cancel()
		brief, cancel = client.UntilBlocked(brief)
		defer cancel()
		if err := l.probe(brief, l.firstProbe); errors.Is(err, bus.ErrRefused) {
			l.end(err)
			return nil, err
		}
	}
	client.Spawn(l.keepProbing)
	return l, nil
}

// receive runs until the deliveries end, and says why it did.
func (l *Lock) receive(granted chan<- struct{}, keeper Keeper) error {
	var held uint64
	defer func() { l.vacate(held) }()
	holdsProbe := true
	for d := range l.incoming {
		l.client.Unfold(&d)
		keep, isProbe := holdsProbe, d.Type == probeName || keeper == nil
		if !isProbe {
			var err error
			if keep, err = keeper(&d); err != nil {
				return err
			}
		}
		spare := d.DeliveryTag
		if keep || held == 0 {
			held, spare, holdsProbe = spare, held, isProbe
		}
		if spare == 0 {
			close(granted)
		} else {
			_ = l.ch.Ack(spare, false) // a failure closes incoming
		}
		if d.Type == probeName && !d.Redelivered && d.CorrelationId != l.firstProbe {
			l.lastRival.Store(time.Now().UnixNano())
		}
		if d.MessageId == l.firstProbe {
			l.unopposed.Store(true)
		} else if e := l.echo.Load(); e != nil && d.MessageId == e.id {
			wait.Signal(e.heard)
		}
	}
	return l.ch.WhyEnded()
}

// keepProbing renews what the holder has in hand. A standby's probes wake it
// even if the queue has lost that message.
func (l *Lock) keepProbing() {
	for wait.For(l.Alive, RenewEvery) {
		if err := l.probe(l.Alive, ""); errors.Is(err, bus.ErrNoRoute) {
			l.end(err)
		}
	}
}

func (l *Lock) probe(ctx context.Context, id string) error {
	return l.Publish(ctx, bus.Message{Name: probeName, ID: id, CorrelationID: l.firstProbe})
}

// Publish adds m to the lock's queue.
func (l *Lock) Publish(ctx context.Context, m bus.Message) error {
	m.RoutingKey = l.queue
	return l.explain(l.client.Publish(ctx, m))
}

// PublishLast is Publish for a holder that is stopping. It works during an alarm too.
func (l *Lock) PublishLast(ctx context.Context, m bus.Message) error {
	m.RoutingKey = l.queue
	return l.explain(l.client.PublishLast(ctx, m))
}

// IsOurs reports whether the lock is this contender's from the start.
func (l *Lock) IsOurs() bool {
	patience := patienceOfFirst
	if l.late {
		patience = patienceOfLatecomer
	}
	select {
	case <-l.Granted:
		return true
	case <-time.After(patience):
	case <-l.Alive.Done():
	}
	return false
}

// ReadAll returns once the holder's keeper has seen all that the queue holds now.
func (l *Lock) ReadAll(ctx context.Context) error {
	e := &echo{rand.Text(), make(chan struct{}, 1)}
	l.echo.Store(e)
	if err := l.probe(ctx, e.id); err != nil {
		return err
	}
	select {
	case <-e.heard:
		return nil
	case <-l.Alive.Done():
		return context.Cause(l.Alive)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Unopposed reports, after ReadAll, whether no living process had the lock when
// this one joined. One that did would have taken its first probe.
func (l *Lock) Unopposed() bool { return l.unopposed.Load() }

// HasStandby reports whether the holder has lately had a probe of another contender.
func (l *Lock) HasStandby() bool { return time.Since(time.Unix(0, l.lastRival.Load())) < 2*RenewEvery }

// On reports whether the lock is alive on conn.
func (l *Lock) On(conn *transport.Connection) bool {
	return l.ch.Conn == conn && l.Alive.Err() == nil && !l.ch.IsClosed()
}

// Release lets the next contender in.
func (l *Lock) Release() {
	l.leave()
	l.end(nil)
}

func (l *Lock) explain(err error) error { return explain(l.client, l.queue, err) }

func explain(client *transport.Client, queue string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("queue %q: %w", client.Names.Full(queue), transport.Refused(err))
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/publisher"
)

const (
	publishers   = 32
	callers      = 16
	callRate     = 200 // a second
	callDeadline = time.Second
	fillBatch    = 1000
)

// load publishes numbered events and makes numbered calls.
type load struct {
	publisher     *publisher.Publisher
	ledger        *ledger
	events, calls atomic.Int64
}

// call runs and pauses the load by turns, until the process is killed.
func call(l *ledger, rate int) error {
	b, err := hostbuilder.New().Connect(context.Background())
	if err != nil {
		return err
	}
	defer b.Close()
	work, toggle := &load{publisher: publisher.New(b), ledger: l}, notified(toggleSignal)
	fmt.Println("actor ready")
	for round := 1; ; round++ {
		<-toggle
		stop := make(chan struct{})
		var running sync.WaitGroup
		repeat(&running, stop, publishers, rate, work.publish)
		repeat(&running, stop, callers, callRate, work.send)
		<-toggle
		close(stop)
		running.Wait() // a call or publish that hangs keeps this line from being printed
		fmt.Printf("paused %d.\n", round)
	}
}

// repeat has some workers call f, up to rate times a second in all.
func repeat(running *sync.WaitGroup, stop <-chan struct{}, workers, rate int, f func()) {
	for range workers {
		running.Go(func() {
			for tick := time.Tick(time.Duration(workers) * time.Second / time.Duration(rate)); ; {
				select {
				case <-tick:
					f()
				case <-stop:
					return
				}
			}
		})
	}
}

func (l *load) publish() {
	n := l.events.Add(1)
	e, outcome := numbered{N: n, Sent: time.Now(), Flaky: n%20 == 0}, confirmed
	if err := l.publisher.Publish(context.Background(), e); err != nil {
		log.Printf("event %d: %v", n, err)
		outcome = unconfirmed
	}
	l.ledger.write(outcome, n, e.Sent)
}

func (l *load) send() {
	n := l.calls.Add(1)
	// Uneven work makes replies overtake each other.
	c := square{N: n, Sent: time.Now(), Work: time.Duration(n%8) * 10 * time.Millisecond, Refuse: n%10 == 0}
	if n%199 == 0 {
		c.Work = callDeadline + callDeadline/10
	}
	ctx, cancel := context.WithDeadline(context.Background(), c.Sent.Add(callDeadline))
	defer cancel()
	result, err := publisher.Send(ctx, l.publisher, c)
	outcome := judge(c, result, err)
	if outcome == wrong {
		log.Printf("wrong reply to call %d: %d, %v", n, result, err)
	}
	l.ledger.write(outcome, n, c.Sent)
}

func judge(c square, result int64, err error) kind {
	refused, isRefusal := errors.AsType[*refusedError](err)
	switch {
	case !c.Refuse && err == nil && result == c.N*c.N, c.Refuse && isRefusal && refused.N == c.N:
		return answered
	case errors.Is(err, publisher.ErrTimeout), errors.Is(err, publisher.ErrUnknownOutcome),
		errors.Is(err, publisher.ErrUnavailable), errors.Is(err, publisher.ErrNoRoute),
		errors.As(err, new(*bus.RefusedError)): // the queue's node is down
		return unanswered
	}
	return wrong
}

// fill publishes a backlog as fast as it can.
func fill(l *ledger, events, padding int) error {
	b, err := hostbuilder.New().Connect(context.Background())
	if err != nil {
		return err
	}
	defer b.Close()
	fmt.Println("actor ready")
	p, pad := publisher.New(b), strings.Repeat("x", padding)
	for first := 1; first <= events; first += fillBatch {
		batch, now := make([]publisher.Message, min(fillBatch, events-first+1)), time.Now()
		for i := range batch {
			batch[i] = numbered{N: int64(first + i), Sent: now, Padding: pad}
		}
		if err := p.Publish(context.Background(), batch...); err != nil {
			return err
		}
		for i := range batch {
			l.write(confirmed, int64(first+i), now)
		}
	}
	return nil
}

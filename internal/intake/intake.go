// Package intake decides when each delivery runs, the same way on every driver.
//
// It keeps messages of one key in order, runs no message twice at once, holds
// a result until its lost message has come back, and asks the driver for as
// much as the handlers can take. Rates, breakers and pauses are here too. What
// an attempt comes to is for package dispatch to say. Start with [New].
package intake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/model/routes"
)

// attachAtOnce lets the queues share the broker's writes to disk, of which each needs several.
const attachAtOnce = 4

// Intake runs all queues of one host. Its methods are safe for concurrent use.
type Intake struct {
	config *dispatch.Config
	replay *Replay
	queues atomic.Pointer[[]*queue] // nil until it has started

	// localCalls counts the commands that run without the broker. A drain takes all of it.
	localCalls *semaphore.Weighted
	// suspect holds a token while a message runs alone, and paused is set if no other queue may run beside it.
	suspect chan struct{}
	paused  atomic.Bool

	pausing      sync.Mutex
	pausedByHand map[string]bool // by the queue's name as the user wrote it
}

// New touches no broker. c has to be complete by the time of Start. replay may be nil.
func New(c *dispatch.Config, replay *Replay) *Intake {
	return &Intake{
		config: c, replay: replay, localCalls: semaphore.NewWeighted(math.MaxInt64), suspect: make(chan struct{}, 1),
		pausedByHand: map[string]bool{},
	}
}

// Start attaches to every queue before it runs any handler, so that a failed start has handled nothing.
func (in *Intake) Start(ctx context.Context, routed []*routes.Queue) error {
	queues := make([]*queue, len(routed))
	attaching, unfailed := errgroup.WithContext(context.Background())
	attaching.SetLimit(attachAtOnce)
	for i, route := range routed {
		queues[i] = in.newQueue(route)
		attaching.Go(func() error {
			if unfailed.Err() != nil {
				return nil
			}
			if err := queues[i].attach(ctx); err != nil {
				return fmt.Errorf("nijn: %s: %w", Describe(route), err)
			}
			return nil
		})
	}
	if err := attaching.Wait(); err != nil {
		return errors.Join(err, detach(queues, time.Now()))
	}
	in.pausing.Lock()
	in.queues.Store(&queues)
	in.applyPauses()
	in.pausing.Unlock()
	for _, q := range queues {
		q.start()
	}
	return nil
}

// Started reports whether Start has succeeded.
func (in *Intake) Started() bool { return in.queues.Load() != nil }

func (in *Intake) all() []*queue {
	if queues := in.queues.Load(); queues != nil {
		return *queues
	}
	return nil
}

// Health names each queue that is not consumed.
func (in *Intake) Health() (faults []error) {
	for _, q := range in.all() {
		if err := q.health(); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", Describe(q.route), err))
		}
	}
	return faults
}

// IsBehind reports whether any queue has history left to deal with.
func (in *Intake) IsBehind() bool { return slices.ContainsFunc(in.all(), (*queue).isBehind) }

// Count returns how many deliveries are in hand, and how many have been.
func (in *Intake) Count() (inHand, over int) {
	for _, q := range in.all() {
		q.locked(func() { inHand, over = inHand+q.inHand, over+q.over })
	}
	return inHand, over
}

// Stop takes no more messages, and goes on with those it has fetched for no longer than grace.
func (in *Intake) Stop(grace time.Duration) {
	for _, q := range in.all() {
		q.stop(grace)
	}
}

// Wait reports whether, after Stop, all handlers have finished before ctx ended.
func (in *Intake) Wait(ctx context.Context) bool {
	for _, q := range in.all() {
		select {
		case <-q.idle:
		case <-ctx.Done():
			return false
		}
	}
	return in.localCalls.Acquire(ctx, math.MaxInt64) == nil
}

// Quit starts on no further message, and names the handlers that are still at work.
func (in *Intake) Quit() (running []string) {
	for _, q := range in.all() {
		q.quit()
		for _, w := range q.workers {
			if handler := w.attempt.Running(); handler != "" {
				if name := fmt.Sprintf("%s on queue %q", handler, q.route.Name); !slices.Contains(running, name) {
					running = append(running, name)
				}
			}
		}
	}
	return running
}

// Close gives back what is unsettled. It uses the time until the deadline on a broker
// that is slow, or that has yet to hear that this process is not dying.
func (in *Intake) Close(deadline time.Time) error { return detach(in.all(), deadline) }

func detach(queues []*queue, deadline time.Time) error {
	errs := make([]error, len(queues))
	var closing sync.WaitGroup
	for i, q := range queues {
		closing.Go(func() { errs[i] = q.detach(deadline) })
	}
	closing.Wait()
	return errors.Join(errs...)
}

// Describe names a queue and its listeners, for an error.
func Describe(q *routes.Queue) string { return fmt.Sprintf("%s on queue %q", listenerNames(q), q.Name) }

func listenerNames(q *routes.Queue) string {
	var names []string
	for _, h := range q.Handlers {
		names = append(names, h.Listener.Name)
	}
	return strings.Join(slices.Compact(names), ", ")
}

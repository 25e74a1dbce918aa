package outbox

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

const (
	// pauseAfterFault is short, since the rows are late already. It doubles while
	// passes cannot store their outcomes, as each of those sends the same rows again.
	pauseAfterFault, maxPauseDoublings = 250 * time.Millisecond, 6
	// lastPass is how long a stopping host goes on sending. The rest waits for the next.
	lastPass = 2 * time.Second
)

// relay sends the rows of committed transactions. Its goroutines run from start to stop.
type relay struct {
	*service
	scheduler *scheduler
	cron      *cron
	pace      pace
	helpers   chan struct{} // calls the second sender to a backlog
	checkup   atomic.Pointer[checkup]
	stalled   reminder
	causes    causes
	// unrecorded counts the passes in a row that could not store their outcomes.
	unrecorded atomic.Int32
	// lastUnrouted is the address that was last found to have no queue.
	lastUnrouted atomic.Pointer[address]
	unheard      sync.Map // the names of events that were logged as reaching no queue

	stopLooking, stopSending context.CancelFunc
	running                  sync.WaitGroup
}

func newRelay(s *service) *relay {
	r := &relay{service: s, pace: pace{wake: make(chan struct{}, 1)}, helpers: make(chan struct{}, 1)}
	r.scheduler, r.cron = newScheduler(s, r.pace.wake), &cron{relay: r}
	return r
}

func (r *relay) start(ctx context.Context) error {
	var looking, sending context.Context
	sending, r.stopSending = context.WithCancel(context.Background())
	looking, r.stopLooking = context.WithCancel(sending)
	err := r.db.Prepare(ctx)
	if err == nil {
		err = r.cron.start(ctx)
	}
	if err == nil {
		err = r.bus.Connect(delivery.WithOutbox(ctx, &delivery.Outbox{Running: looking, Flush: r.flushFor(looking), Next: r.nextDue}))
	}
	if err != nil {
		r.stop()
		return fmt.Errorf("outbox: %w", err)
	}
	r.running.Go(func() { r.send(looking, sending) })
	r.running.Go(func() { r.help(looking, sending) })
	r.running.Go(func() { r.scheduler.run(looking, sending) })
	r.running.Go(func() { r.cron.run(looking, sending) })
	r.running.Go(func() { r.watch(looking) })
	r.running.Go(func() { r.prune(looking) })
	return nil
}

func (r *relay) stop() {
	r.stopLooking()
	defer r.db.release()
	defer r.stopSending()
	defer time.AfterFunc(lastPass, r.stopSending).Stop()
	ended := make(chan struct{})
	go func() {
		r.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(lastPass + watchTimeout): // some drivers wait for a silent database whatever the context says
	}
}

// send takes all busy lanes in each pass, or in a backlog one at a time, which leaves the others to other senders.
func (r *relay) send(looking, sending context.Context) {
	for lanes := store.Lanes; ; {
		last := looking.Err() != nil
		found, err := r.pass(sending, lanes)
		if lanes = store.Lanes; err != nil && sending.Err() == nil && r.stalled.isDue() {
			r.log.Warn("cannot relay yet; the rows stay in the outbox", "cause", err.Error())
		}
		switch {
		case last && (err != nil || found == noRows):
			return
		case err != nil:
			wait.For(looking, pauseAfterFault<<min(max(r.unrecorded.Load()-1, 0), maxPauseDoublings))
		case found == manyRows:
			lanes = 1
			wait.Signal(r.helpers)
		case found == noRows:
			r.pace.await(looking, r.lookEvery)
			fallthrough
		default:
			r.pace.rest(looking)
		}
	}
}

// help works beside send during a backlog, so that the database and the broker overlap.
func (r *relay) help(looking, sending context.Context) {
	for {
		select {
		case <-r.helpers:
		case <-looking.Done():
			return
		}
		for found := manyRows; found == manyRows && looking.Err() == nil; {
			found, _ = r.pass(sending, 1) // send meets the same fault, and reports it
		}
		wait.Signal(r.pace.wake) // for what this has left in its lane
	}
}

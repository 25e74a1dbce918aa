package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/wait"
)

const (
	// senders is how many lanes one host works on at once, so that the database and the broker overlap.
	senders = 2
	// lookEvery finds the rows that are due again, or that a dead instance has left.
	lookEvery = time.Second
	// pollEvery stands in for notifications with a driver that has none.
	pollEvery  = 50 * time.Millisecond
	pruneEvery = time.Minute
	// lastPass is how long a stopping host goes on sending. The rest waits for the next.
	lastPass = 2 * time.Second
)

// relay sends the rows of committed transactions. Its goroutines run from start to stop.
type relay struct {
	*store
	wake  chan struct{}
	fault atomic.Pointer[error] // what the last look at the backlog found

	stopLooking, stopSending context.CancelFunc
	running                  sync.WaitGroup
}

func newRelay(s *store) *relay { return &relay{store: s, wake: make(chan struct{}, senders)} }

func (r *relay) start(ctx context.Context) error {
	if err := r.checkSchema(ctx); err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	var looking, sending context.Context
	sending, r.stopSending = context.WithCancel(context.Background())
	looking, r.stopLooking = context.WithCancel(sending)
	for range senders {
		r.running.Go(func() { r.send(looking, sending) })
	}
	r.running.Go(func() { r.listen(looking) })
	r.running.Go(func() { r.watch(looking) })
	return nil
}

func (r *relay) stop() {
	r.stopLooking()
	defer time.AfterFunc(lastPass, r.stopSending).Stop()
	r.running.Wait()
	r.stopSending()
}

func (r *relay) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *relay) send(looking, sending context.Context) {
	var complained time.Time
	for {
		last := looking.Err() != nil
		more, err := r.pass(sending)
		if err != nil && sending.Err() == nil && time.Since(complained) > 10*time.Second {
			complained = time.Now()
			r.log.Warn("cannot relay yet; the rows stay in the outbox", "cause", err.Error())
		}
		switch {
		case more && err == nil:
			r.nudge() // there may be work for another sender too
			continue
		case last:
			return
		case err != nil:
			wait.For(looking, lookEvery/4)
			continue
		}
		select {
		case <-r.wake:
		case <-time.After(r.idle):
		case <-looking.Done():
		}
	}
}

var errCannotListen = errors.New("the driver has no notifications")

func (r *relay) listen(ctx context.Context) {
	for {
		err := r.db.listen(ctx, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, "LISTEN nijn_outbox")
			for ; err == nil; _, err = conn.WaitForNotification(ctx) {
				r.nudge()
			}
			return err
		})
		if errors.Is(err, errCannotListen) {
			for wait.For(ctx, pollEvery) {
				r.nudge()
			}
		}
		if !wait.For(ctx, lookEvery/4) {
			return
		}
	}
}

// watch keeps the answer to health ready, and prunes the inbox.
func (r *relay) watch(ctx context.Context) {
	for pruned := (time.Time{}); wait.For(ctx, min(lookEvery, r.maxDelay)); {
		look, cancel := context.WithTimeout(ctx, 5*lookEvery)
		status, err := r.status(look)
		cancel()
		if err == nil && status.Delay > r.maxDelay {
			err = fmt.Errorf("outbox: a backlog of %d rows, of which the oldest has waited %v", status.Waiting, status.Delay.Round(time.Millisecond))
		}
		r.fault.Store(&err)

		if time.Since(pruned) > min(pruneEvery, r.keepIDs) {
			pruned = time.Now()
			if err := r.prune(ctx); err != nil && ctx.Err() == nil {
				r.log.Warn("cannot prune the inbox", "cause", err.Error())
			}
		}
	}
}

func (r *relay) health() error {
	if fault := r.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

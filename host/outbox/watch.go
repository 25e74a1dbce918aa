package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/wait"
)

const (
	watchEvery, watchTimeout = time.Second, 5 * time.Second
	pruneEvery               = time.Minute
)

// checkup is what a look at the backlog has found.
type checkup struct {
	at    time.Time
	fault error
}

// watch keeps the answer to health ready, and takes over from instances that have frozen.
func (r *relay) watch(ctx context.Context) {
	r.checkup.Store(&checkup{at: time.Now()})
	for answered := time.Now(); wait.For(ctx, min(watchEvery, r.maxDelay)); {
		look, cancel := context.WithTimeout(ctx, watchTimeout)
		err := r.checkDelay(look)
		late := look.Err() != nil
		cancel()
		switch pool := r.db.Pool(); {
		case !late:
			answered = time.Now()
		case !pool.IsFull():
		case time.Since(answered) < r.maxDelay:
			err = r.checkup.Load().fault // it has waited for the pool, which says nothing about the database
		default:
			err = fmt.Errorf("outbox: all %d connections of the pool have been busy for over %v; give it more", pool.Size, r.maxDelay)
		}
		r.checkup.Store(&checkup{time.Now(), err})
	}
}

func (r *relay) checkDelay(ctx context.Context) error {
	delay, err := r.delay(ctx)
	if err == nil && delay > store.ClaimLasts {
		if err := r.db.Reclaim(ctx, r.settings.Prefix); err != nil && ctx.Err() == nil && r.stalled.isDue() {
			r.log.Warn("cannot look for instances that have frozen while they relayed", "cause", err.Error())
		}
	}
	if err != nil || delay <= r.maxDelay {
		return err
	}
	b, err := r.backlog(ctx)
	if err != nil || b.Delay <= r.maxDelay {
		return err
	}
	return fmt.Errorf("outbox: a backlog of %d rows, of which the oldest has waited %v", b.Waiting, b.Delay.Round(time.Millisecond))
}

func (r *relay) health() error {
	switch c := r.checkup.Load(); {
	case c == nil:
		return nil
	case time.Since(c.at) > 2*watchTimeout:
		return fmt.Errorf("outbox: the database has not answered for %v", time.Since(c.at).Round(time.Second))
	default:
		return c.fault
	}
}

func (s *service) delay(ctx context.Context) (time.Duration, error) {
	delay, err := s.db.Delay(ctx, s.settings.Prefix)
	if err != nil {
		return 0, fmt.Errorf("outbox: read the backlog: %w", err)
	}
	s.db.room.notePoolMoves()
	return delay, nil
}

func (s *service) backlog(ctx context.Context) (store.Backlog, error) {
	b, err := s.db.Backlog(ctx, s.settings.Prefix)
	if err != nil {
		return store.Backlog{}, fmt.Errorf("outbox: read the backlog: %w", err)
	}
	return b, nil
}

// prune has the inbox forget old ids, a few at a time so that no transaction is long.
func (r *relay) prune(ctx context.Context) {
	for pause := watchEvery; wait.For(ctx, min(pause, r.keepIDs)); {
		more, err := r.db.Forget(ctx, r.settings.Prefix+"/", r.keepIDs)
		if err != nil && ctx.Err() == nil {
			r.log.Warn("cannot prune the inbox", "cause", err.Error())
		}
		if pause = pruneEvery; more {
			pause = 0
		}
	}
}

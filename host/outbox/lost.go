package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/store"
)

const (
	probeTimeout = 2 * time.Second
	// freeLosses is how often in a row a message's connection may break while the database answers, before that is put down to its handler.
	freeLosses = 2
	maxLosses  = 1000
)

// lostError is a handler's error, after which its connection turned out to be gone.
type lostError struct{ error }

func (e lostError) Unwrap() error        { return e.error }
func (e lostError) Is(target error) bool { return target == store.ErrLost }

// blame decides whether a lost connection was an outage, or the handler's own
// doing: a query that it has cut short, or one that ends its session each time.
func (r *run) blame(ctx context.Context, err error) error {
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, outage := r.delay(probe)
	cutShort := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	if outage == nil && (cutShort || r.countLoss() > freeLosses) {
		r.forgetLosses()
		if lost, ok := errors.AsType[lostError](err); ok {
			return lost.error
		}
		return err
	}
	r.log.Warn("a handler has lost its connection to the database; its message runs again, and uses no attempt", "handler", r.id.Handler, "cause", err.Error())
	return fmt.Errorf("inbox: %w: %v", dispatch.ErrPostponed, err) //nolint:errorlint // the handler's error is not to count
}

func (r *run) countLoss() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.losses == nil || len(r.losses) > maxLosses { // most have gone to other instances
		r.losses = map[store.ID]int{}
	}
	r.losses[r.id]++
	return r.losses[r.id]
}

func (r *run) forgetLosses() {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.losses, r.id)
}

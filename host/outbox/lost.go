package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/store"
)

const (
	probeTimeout = 2 * time.Second
	// freeLosses is how often in a row a message's connection may break while the database answers, before that is put down to its handler.
	freeLosses = 2
	maxMishaps = 1000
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
	past := r.mishaps.change(r.id, func(m *mishap) {
		if m.lost = true; outage == nil {
			m.unexplained++
		}
	})
	if outage == nil && (cutShort || past.unexplained > freeLosses) {
		r.mishaps.forget(r.id)
		if lost, ok := errors.AsType[lostError](err); ok {
			return lost.error
		}
		return err
	}
	r.log.Warn("a handler has lost its connection to the database; its message runs again, and uses no attempt", "handler", r.id.Handler, "cause", err.Error())
	return fmt.Errorf("inbox: %w: %v", dispatch.ErrPostponed, err) //nolint:errorlint // the handler's error is not to count
}

// takeOver ends a transaction that has the message's id, where that may have been
// left behind: by an instance that has lost the message, or by a connection that
// this one has lost. It does so once, or two copies could keep ending each other's.
func (r *run) takeOver(ctx context.Context, redelivered bool) {
	if past := r.mishaps.change(r.id, func(*mishap) {}); past.tookOver || !past.lost && !redelivered {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if evicted, _ := r.db.Evict(ctx, r.id); evicted { // after an error, the next try will tell
		r.mishaps.change(r.id, func(m *mishap) { m.tookOver = true })
		r.log.Warn("rolled back an idle transaction that was left with this message", "handler", r.id.Handler, "id", r.id.Message)
	}
}

// mishaps are what has gone wrong with the messages that have yet to complete a run. It is safe for concurrent use.
type mishaps struct {
	mu   sync.Mutex
	byID map[store.ID]mishap
}

type mishap struct {
	lost        bool // a connection
	unexplained int  // how often that was while the database answered
	tookOver    bool
}

// change returns the message's record as do leaves it.
func (m *mishaps) change(id store.ID, do func(*mishap)) mishap {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID == nil || len(m.byID) > maxMishaps { // most have gone to other instances
		m.byID = map[store.ID]mishap{}
	}
	record := m.byID[id]
	do(&record)
	m.byID[id] = record
	return record
}

func (m *mishaps) forget(id store.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byID, id)
}

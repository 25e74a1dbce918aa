package stream

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/driver/place"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

const (
	saveEvery = 200 * time.Millisecond
	saveAfter = 2048 // messages
	// lastSaveTimeout is how long a stop waits for the broker.
	lastSaveTimeout = 2 * time.Second
)

// saver writes the place to the position queue, for as long as one reading lasts.
type saver struct {
	position *lock.Lock
	progress *place.Progress
	log      *slog.Logger
	due      chan struct{} // asks for a save ahead of time
	stop     context.CancelFunc

	mu      sync.Mutex // held while saving, so that records are stored in order
	record  record
	savedAt time.Time
}

// startSaving stores that a reader is at work before any message can kill it.
func (r *Reader) startSaving(ctx context.Context, position *lock.Lock, first record, p *place.Progress) (*saver, error) {
	s := &saver{position: position, progress: p, log: r.log, record: first, due: make(chan struct{}, 1)}
	if err := s.save(ctx); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(ctx)
	r.client.Spawn(func() { s.keepSaving(ctx) })
	return s, nil
}

// save stores the place, unless the last record is still true and fresh.
func (s *saver) save(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.progress.Place()
	if time.Since(s.savedAt) < lock.RenewEvery && reflect.DeepEqual(at, s.record.Place) {
		return nil
	}
	s.record.Place, s.savedAt = at, time.Time{}
	s.record.Sequence++
	publish := s.position.Publish
	if !s.record.Running {
		publish = s.position.PublishLast
	}
	err := s.record.store(ctx, publish)
	if err == nil {
		s.savedAt = time.Now()
	}
	return err
}

// keepSaving runs until ctx ends. Reading goes on while the broker takes no publishes.
func (s *saver) keepSaving(ctx context.Context) {
	retries := transport.NewBackoff()
	tick := time.NewTicker(saveEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-s.due:
		case <-ctx.Done():
			return
		}
		if err := s.save(ctx); err != nil && ctx.Err() == nil && retries.Remind() {
			s.log.Warn("cannot save the place in the stream yet", "cause", err.Error())
		}
	}
}

func (s *saver) finish(ctx context.Context) {
	s.stop()
	s.mu.Lock()
	s.record.Running, s.savedAt = false, time.Time{}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, lastSaveTimeout)
	defer cancel()
	if err := s.save(ctx); err != nil {
		s.log.Warn("cannot save the place in the stream; the next reader repeats what came since the last save", "cause", err.Error())
	}
}

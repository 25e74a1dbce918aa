package rabbitmq

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

const (
	saveEvery = 200 * time.Millisecond
	saveAfter = 2048 // messages
	// renewEvery replaces a record well before the broker's ack timeout takes it back.
	renewEvery = 20 * time.Second
)

// turn saves a reader's place for as long as one session holds the position queue.
type turn struct {
	position *position
	progress *progress
	due      chan struct{} // asks for a save ahead of time

	mu      sync.Mutex // held while saving, so that records are stored in order
	record  record
	alone   int64 // the offset that last ran alone, or -1
	savedAt time.Time
}

// save stores the place, unless the last record is still true and fresh.
func (t *turn) save(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := &t.record
	next, head := t.progress.place()
	alone := r.Running && next == t.alone
	if next == r.Next && head == r.Head && alone == r.Alone && time.Since(t.savedAt) < renewEvery {
		return nil
	}
	r.Next, r.Head, r.Alone, t.savedAt = next, head, alone, time.Time{}
	if next >= r.Suspicion.End {
		r.Suspicion = suspicion{}
	}
	r.Sequence++
	body, err := json.Marshal(r)
	if err == nil {
		err = t.position.publish(ctx, bus.Message{Name: recordName, ContentType: "application/json", Body: body})
	}
	if err == nil {
		t.savedAt = time.Now()
	}
	return err
}

// saveAlone stores that the message at offset is about to run with no other beside it.
func (t *turn) saveAlone(ctx context.Context, offset int64) error {
	t.mu.Lock()
	t.alone = offset
	t.mu.Unlock()
	return t.save(ctx)
}

// keepSaving runs until ctx ends. Reading goes on while the broker takes no publishes.
func (t *turn) keepSaving(ctx context.Context) {
	s, retries := t.position.session, transport.NewBackoff()
	tick := time.NewTicker(saveEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-t.due:
		case <-ctx.Done():
			return
		}
		switch err := t.save(ctx); {
		case errors.Is(err, bus.ErrNoRoute):
			s.fail(err) // the next session declares what is missing
		case err != nil && ctx.Err() == nil && retries.Remind():
			s.log.Warn("cannot save the place in the stream yet", "cause", err.Error())
		}
	}
}

// finish stores the last record. It drops all blame, so that a repaired
// service that goes back runs the messages that were lethal.
func (t *turn) finish(ctx context.Context) error {
	t.mu.Lock()
	t.record.Running, t.record.Suspicion, t.record.Lethal, t.savedAt = false, suspicion{}, nil, time.Time{}
	t.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, quarantineTimeout)
	defer cancel()
	return t.save(ctx)
}

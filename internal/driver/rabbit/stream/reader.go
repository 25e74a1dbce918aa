// Package stream finds the place in a RabbitMQ stream from which to read, and keeps it.
//
// The broker stores no place for an AMQP 0-9-1 consumer. So the readers of a
// stream share a position queue, which is their lock and holds a record of the
// place. Start with [NewReader]. The messages themselves pass through package consume.
package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/place"
	"github.com/nijn/nijn/internal/driver/rabbit/lock"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// unsaved is about how far a reader may have got past its last record.
const unsaved = 2*saveAfter + bus.MaxWant

// Reader is what the consumer of a stream remembers from one connection to the next.
type Reader struct {
	client *transport.Client
	log    *slog.Logger
	stream string
	id     string
	start  place.Start
	detour transport.Detour // set while the usual node has no replica

	stoodBy  bool // another reader was at work when this one started
	waitedOn *lock.Lock
	began    record          // the first record of its latest reading; zero before that
	progress *place.Progress // of that reading
	// shown is the progress that History reports; nil for a standby.
	shown atomic.Pointer[place.Progress]

	mu     sync.Mutex
	newest record // of those that the position queue has delivered
}

// NewReader touches no broker.
func NewReader(client *transport.Client, log *slog.Logger, sub bus.Subscription) *Reader {
	return &Reader{
		client: client, log: log, stream: sub.Queue, id: rand.Text(),
		start: place.Start{From: sub.From.UTC(), At: time.Now().UTC()},
	}
}

// Keep is the position queue's [lock.Keeper]: it keeps the newest record.
func (r *Reader) Keep(d *amqp.Delivery) (bool, error) {
	if d.Type != recordName {
		return false, nil
	}
	got, err := parseRecord(d.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.newest.newerThan(&got) {
		return false, err
	}
	r.newest = got
	return true, nil
}

// StandBy notes that the reader waits for position.
func (r *Reader) StandBy(position *lock.Lock) {
	r.waitedOn = cmp.Or(r.waitedOn, position)
	r.shown.Store(nil)
}

// History implements [bus.Consumer].
func (r *Reader) History() bus.History {
	if p := r.shown.Load(); p != nil {
		return p.History()
	}
	return bus.History{}
}

// Begin finds the place to read from. The caller holds position, unless it
// reads only history. The place is saved until ctx ends, or Finish is called.
func (r *Reader) Begin(ctx context.Context, conn *transport.Connection, position *lock.Lock) (*Reading, error) {
	saved := r.began
	if position != nil {
		r.renewInAlarm(ctx, position)
		if err := position.ReadAll(ctx); err != nil {
			return nil, err
		}
		r.stoodBy = r.stoodBy || !position.Unopposed() || r.waitedOn != nil && r.waitedOn != position
		// If ours is the newer, the position queue has been emptied.
		r.mu.Lock()
		if r.newest.newerThan(&saved) {
			saved = r.newest
		}
		r.mu.Unlock()
	}
	found, err := r.findExtent(ctx, conn, saved.Marker)
	if err != nil {
		return nil, err
	}
	p := r.resume(saved, found)

	first := record{Version: recordVersion, Term: saved.Term + 1, Reader: r.id, Start: r.start, Marker: found.end, Running: true}
	reading := &Reading{progress: p, cursor: p.Place().Next, historyOnly: position == nil}
	if position != nil {
		if reading.saver, err = r.startSaving(ctx, position, first, p); err != nil {
			return nil, err
		}
	}
	r.began, r.progress = first, p
	r.shown.Store(p)
	return reading, nil
}

// renewInAlarm stores the saved place anew. No reading can begin during an alarm,
// and each start that gives up returns the record, which a delivery-limit policy counts.
func (r *Reader) renewInAlarm(ctx context.Context, position *lock.Lock) {
	r.mu.Lock()
	saved := r.newest
	r.mu.Unlock()
	if saved.Reader != "" && r.client.Blocked() {
		ctx, cancel := context.WithTimeout(ctx, lastSaveTimeout)
		defer cancel()
		_ = saved.store(ctx, position.PublishLast) // the old record is still there
	}
}

// resume decides where to begin.
func (r *Reader) resume(saved record, found extent) *place.Progress {
	hasRead, end := r.progress != nil, found.end.Offset
	ours := hasRead && saved.Reader == r.id
	if ours {
		saved.Place = r.progress.Place()
	}
	replaced := found.replaced || saved.Next > end
	if replaced {
		r.log.Warn("the stream has been made anew or has lost its end, so the saved place means nothing")
		saved = record{}
	}
	goesOn := saved.Reader != "" && (hasRead || r.stoodBy && !r.start.GoesBackAfter(saved.Start))

	// What a reader that died had in hand counts as returned, even for one that goes back.
	used, beyond := int64(0), int64(0)
	if saved.Running {
		used, beyond = saved.Head+unsaved, unsaved
	}
	var p *place.Progress
	switch from := r.start.From; {
	case !from.IsZero() && !goesOn:
		var begins time.Time
		if from.Before(found.begins) {
			begins = found.begins
		}
		p = place.Begin(found.from, used, end, begins)
	case replaced:
		p = place.Begin(found.oldest, 0, end, found.beginning())
	case ours:
		p = r.progress
	case saved.Reader != "":
		p = place.Resume(saved.Place, beyond, end)
	default:
		p = place.Begin(found.oldest, 0, end, time.Time{})
	}
	p.SkipTo(found.oldest, found.beginning())
	return p
}

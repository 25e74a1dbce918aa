package outbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/dispatch"
)

// otherService stands for any queue that is not the caller's host's.
const otherService = ""

// seat is one handler's, from when it asks for it.
type seat struct {
	room   *room
	id     string
	queue  string
	caller string // the id of the seat whose handler waits for this one, if any
	log    *slog.Logger
	// cancel ends the handler's context, and rollBack frees its connection even if it does not heed that.
	cancel   context.CancelCauseFunc
	rollBack func()

	// The room's mutex guards these.
	called                  bool // by a handler of this service
	granted                 chan struct{}
	taken, spare, connected bool
	resuming                bool // it has waited, and has yet to get its worker's place back
	cancelled               bool
	calls                   map[string]int // its calls that are on their way through the broker, by queue
}

func (r *room) newSeat(d *delivery.Context, log *slog.Logger) *seat {
	s := &seat{room: r, id: rand.Text(), queue: d.Queue, log: log}
	header, _ := d.Message.Headers.Text(delivery.HeaderHolder)
	s.caller, s.called = strings.CutPrefix(header, delivery.OwnService)
	return s
}

var errOneWriter = &stallError{`SQLite has one writer, which is the transaction of the inbox handler that called this one; ` +
	`remove inbox:"true" from one of the two, or publish a task in place of the call`}

// take waits for the seat. Whether or not it fails, leave has to follow.
func (s *seat) take(ctx context.Context, w dispatch.Waiter) error {
	r, granted := s.room, make(chan struct{})
	var callerIsHere bool
	r.change(func() {
		callerIsHere = slices.ContainsFunc(r.seats, func(other *seat) bool { return other.id == s.caller })
		s.called, s.granted, r.seats = s.called || callerIsHere, granted, append(r.seats, s)
	})
	select {
	case <-granted:
		return nil
	default:
	}
	if callerIsHere && r.limits().OneWriter {
		return errOneWriter
	}
	r.logLimit(s.log)
	r.note(func() { s.resuming = true })
	defer r.note(func() { s.resuming = false })
	defer w.Lend()()
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("all %d handlers that the database has room for are busy: %w", r.limits().handlers, ctx.Err())
	}
}

func (s *seat) noteConnected() { s.room.note(func() { s.connected = true }) }

// noteCall implements [delivery.Sink.Calling].
func (s *seat) noteCall(queue string) (ended func()) {
	s.room.change(func() {
		if s.calls == nil {
			s.calls = map[string]int{}
		}
		s.calls[queue]++
	})
	return func() { s.room.change(func() { s.calls[queue]-- }) }
}

// holdsUp reports whether caller may be waiting for s: as its command, or as one that is ahead of that in its queue.
func (s *seat) holdsUp(caller *seat) bool {
	return s != caller && (s.caller == caller.id || caller.calls[s.queue] > 0)
}

// leave does nothing for a seat that has been left.
func (s *seat) leave() {
	r := s.room
	r.change(func() {
		if s.taken {
			r.changed = time.Now()
		}
		s.taken, s.connected = false, false
		r.seats = slices.DeleteFunc(r.seats, func(other *seat) bool { return other == s })
	})
}

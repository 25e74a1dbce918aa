package outbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
)

// An inbox handler has a connection for as long as it runs. If handlers had them
// all, none could query the pool or call another, and the relay would stop. So
// each takes a seat first, and there are two seats fewer than connections. One
// more seat is for the commands that those handlers call. The last connection is
// for all short uses, which take turns.

// roomyPool is the smallest pool that leaves all of that room beside two handlers.
const roomyPool = 4

// room is the seats at one pool. It is safe for concurrent use.
type room struct {
	pool func() store.Pool
	// limits is read at the first message, since a pool may be sized until the host starts.
	limits func() limits
	logged sync.Once

	mu    sync.Mutex
	seats []*seat // those that are taken, and those that called commands wait for; the youngest last
	stillness
}

type limits struct {
	store.Pool
	handlers int64
	// A called command takes only one of all. Any other handler takes one of outer first.
	outer, all *semaphore.Weighted
}

func newRoom(pool func() store.Pool) *room {
	return &room{pool: pool, limits: sync.OnceValue(func() limits {
		l := limits{Pool: pool()}
		switch l.handlers = int64(max(l.Size-2, 1)); {
		case l.OneWriter:
			l.handlers = 1
		case l.Size == 0:
			l.handlers = math.MaxInt32
		}
		l.outer, l.all = semaphore.NewWeighted(l.handlers), semaphore.NewWeighted(l.handlers+1)
		if l.Size == 1 || l.OneWriter {
			l.all = semaphore.NewWeighted(1)
		}
		return l
	})}
}

func (r *room) isSmall() bool { return r.limits().Size > 0 && r.limits().Size < roomyPool }

// seat is one handler's. The room's mutex guards taken and connected.
type seat struct {
	room   *room
	id     string
	caller string // the id of the seat whose handler waits for this one, if any
	called bool   // by a handler of this service
	cancel context.CancelCauseFunc

	held             []*semaphore.Weighted
	taken, connected bool
}

// newSeat takes the headers of the handler's message, and what ends its context.
func (r *room) newSeat(headers bus.Headers, cancel context.CancelCauseFunc) *seat {
	s := &seat{room: r, id: rand.Text(), cancel: cancel}
	header, _ := headers.Text(delivery.HeaderHolder)
	s.caller, s.called = strings.CutPrefix(header, delivery.OwnService)
	return s
}

// take waits for the seat. Meanwhile it lends the worker's place.
func (s *seat) take(ctx context.Context, lendPlace func() (takeBack func()), log *slog.Logger) error {
	r, l := s.room, s.room.limits()
	var callerIsHere bool
	r.change(func() {
		callerIsHere = slices.ContainsFunc(r.seats, func(other *seat) bool { return other.id == s.caller })
		if s.called = s.called || callerIsHere; s.called {
			r.seats = append(r.seats, s)
		}
	})
	if callerIsHere && l.OneWriter {
		return &stallError{`SQLite has one writer, which is the transaction of the inbox handler that called this one; ` +
			`remove inbox:"true" from one of the two, or publish a task in place of the call`}
	}
	needs := []*semaphore.Weighted{l.outer, l.all}
	if s.called {
		needs = needs[1:]
	}
	err := s.acquire(ctx, needs, func() (takeBack func()) {
		r.logged.Do(func() { l.log(log) })
		return lendPlace()
	})
	if err != nil {
		return fmt.Errorf("all %d handlers that the database has room for are busy: %w", l.handlers, err)
	}
	r.change(func() {
		if s.taken, r.changed = true, time.Now(); !s.called {
			r.seats = append(r.seats, s)
		}
	})
	return nil
}

// acquire calls waiting if it has to wait, and what that returns once it no longer does.
func (s *seat) acquire(ctx context.Context, needs []*semaphore.Weighted, waiting func() (done func())) error {
	for len(needs) > 0 && needs[0].TryAcquire(1) {
		s.held, needs = append(s.held, needs[0]), needs[1:]
	}
	if len(needs) > 0 {
		defer waiting()()
	}
	for _, need := range needs {
		if err := need.Acquire(ctx, 1); err != nil {
			return err
		}
		s.held = append(s.held, need)
	}
	return nil
}

func (l limits) log(log *slog.Logger) {
	if l.OneWriter {
		log.Info("SQLite has one writer, so inbox handlers run one at a time")
		return
	}
	log.Warn("the database pool limits how many inbox handlers run at once; give it more connections to run more", "pool", l.Size, "handlers", l.handlers)
}

func (s *seat) noteConnected() { s.room.change(func() { s.connected = true }) }

// leave does nothing for a seat that is free.
func (s *seat) leave() {
	r := s.room
	r.change(func() {
		if s.taken {
			r.changed = time.Now()
		}
		s.taken, s.connected = false, false
		r.seats = slices.DeleteFunc(r.seats, func(other *seat) bool { return other == s })
	})
	for _, held := range s.held {
		held.Release(1)
	}
	s.held = nil
}

// change runs do with the mutex held, and sees to it that the room is watched for as long as it is in use.
func (r *room) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	r.keepWatching()
}

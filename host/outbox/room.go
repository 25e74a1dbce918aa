package outbox

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/store"
)

// An inbox handler has a connection for as long as it runs. If handlers had them
// all, none could query the pool or call another, and the relay would stop. So
// each takes a seat first, and there are two seats fewer than connections. One
// more, the spare, is for the commands that those handlers wait for. The last
// connection is for all short uses, which take turns.

const (
	// roomyPool is the smallest pool that leaves all of that room beside two handlers.
	roomyPool = 4
	// unlimitedPool stands in for the size of a pool that has none. The server has a limit, and PgBouncer's is 20.
	unlimitedPool = 18
)

// room is the seats at one pool. It is safe for concurrent use.
type room struct {
	pool func() store.Pool
	// limits is read at the first message, since a pool may be sized until the host starts.
	limits func() limits
	logged sync.Once

	mu     sync.Mutex
	seats  []*seat        // taken or waited for, in order of arrival
	served map[string]int // by queue: the turn at which it last got a seat
	turn   int
	stillness
}

type limits struct {
	store.Pool
	handlers, withSpare int
}

func newRoom(pool func() store.Pool) *room {
	return &room{pool: pool, served: map[string]int{}, limits: sync.OnceValue(func() limits {
		p := pool()
		if p.OneWriter || p.Size == 1 {
			return limits{p, 1, 1}
		}
		handlers := max(cmp.Or(p.Size, unlimitedPool)-2, 1)
		return limits{p, handlers, handlers + 1}
	})}
}

func (r *room) isSmall() bool { return r.limits().Size > 0 && r.limits().Size < roomyPool }

func (r *room) logLimit(log *slog.Logger) {
	r.logged.Do(func() {
		switch l := r.limits(); {
		case l.OneWriter:
			log.Info("SQLite has one writer, so inbox handlers run one at a time")
		case l.Size == 0:
			log.Warn("the database pool has no size, so a default limits how many inbox handlers run at once; set one with SetMaxOpenConns to run more",
				"handlers", l.handlers)
		default:
			log.Warn("the database pool limits how many inbox handlers run at once; give it more connections to run more",
				"pool", l.Size, "handlers", l.handlers)
		}
	})
}

// change runs do with the mutex held, and then hands out the seats that are free.
func (r *room) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	for s, spare := r.next(); s != nil; s, spare = r.next() {
		r.turn++
		s.taken, s.spare, r.served[s.queue], r.changed = true, spare, r.turn, time.Now()
		close(s.granted)
	}
	r.keepWatching()
}

// note is change for what frees no seat.
func (r *room) note(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// next returns who gets a seat now, if anyone does. Queues take turns, so that a backlog on one holds up no other.
func (r *room) next() (_ *seat, spare bool) {
	var taken, ordinary int
	var callers []*seat
	// If another service's handler is waiting for a seat while those here all wait for that service, the spare ends that.
	allCallOut := true
	for _, s := range r.seats {
		if !s.taken {
			continue
		}
		if taken++; !s.spare {
			ordinary, allCallOut = ordinary+1, allCallOut && s.calls[otherService] > 0
		}
		if s.calls != nil {
			callers = append(callers, s)
		}
	}
	l := r.limits()
	if taken == len(r.seats) || taken >= l.withSpare {
		return nil, false
	}
	var first, awaited *seat
	for _, s := range r.seats {
		switch {
		case s.taken:
			continue
		case s.called:
			return s, true
		case awaited == nil && (s.caller != "" && allCallOut || slices.ContainsFunc(callers, s.holdsUp)):
			awaited = s
		}
		if first == nil || s.queue != first.queue && r.served[s.queue] < r.served[first.queue] {
			first = s
		}
	}
	if ordinary < l.handlers {
		return cmp.Or(awaited, first), false
	}
	return awaited, true
}

package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nijn/nijn/bus"
)

// hopelessAfter is how many rows for one exchange the broker refuses singly,
// with none taken in between, before the rest of the wave's share their fate.
const hopelessAfter = 8

// address is what decides a row's fate. An event needs no queue, so its key does not count.
type address struct {
	exchange, key string
	needsQueue    bool
}

func (r *row) address() address {
	if r.task || r.message.Exchange == "" {
		return address{r.message.Exchange, r.message.RoutingKey, true}
	}
	return address{exchange: r.message.Exchange}
}

// shipping is the sending of one pass's rows.
type shipping struct {
	*relay
	failedKeys map[string]bool
	unrouted   map[address]error // found to have no queue in this pass
	// refusals counts towards hopelessAfter, and lastRefusal is the cause.
	refusals    int
	lastRefusal error
}

// deliver notes each row's fate, and fails only if the broker is out of reach.
//
// It sends the rows in waves. Within a wave, a key's rows have one address,
// and so one fate: none can be stored while an earlier one is not.
func (r *relay) deliver(ctx context.Context, rows []*row) error {
	s := shipping{relay: r, failedKeys: map[string]bool{}, unrouted: map[address]error{}}
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.ID, b.ID) })
	for len(rows) > 0 {
		wave, later := s.nextWave(rows)
		// An exchange that is missing fails all that is published with it.
		for _, exchange := range slices.Sorted(maps.Keys(wave)) {
			s.refusals = 0
			if err := s.publish(ctx, wave[exchange]); err != nil {
				return err
			}
		}
		rows = later
	}
	return nil
}

// nextWave returns the rows to send now, by exchange. Of those for an address that
// has had no queue lately it takes one, whose answer does for the others.
func (s *shipping) nextWave(rows []*row) (wave map[string][]*row, later []*row) {
	wave = map[string][]*row{}
	addresses, deferred, probed := map[string]address{}, map[string]bool{}, map[address]bool{}
	for _, r := range rows {
		to := r.address()
		cause := cmp.Or(r.err, s.unrouted[to])
		switch first, seen := addresses[r.Key]; {
		case s.failedKeys[r.Key]:
			r.err = nil
		case probed[to] || r.Key != "" && (deferred[r.Key] || seen && (first != to || cause != nil)):
			later, deferred[r.Key] = append(later, r), true
		case cause != nil:
			s.fail(r, cause)
		default:
			wave[to.exchange], addresses[r.Key] = append(wave[to.exchange], r), to
			if last := s.lastUnrouted.Load(); last != nil && *last == to {
				probed[to] = true
			}
		}
	}
	if len(probed) > 0 {
		s.lastUnrouted.Store(nil) // until the probe says so again
	}
	return wave, later
}

// fail blames only the first row of a key. The later ones wait behind it.
func (s *shipping) fail(r *row, cause error) {
	if r.sent = false; !s.failedKeys[r.Key] {
		r.err, s.failedKeys[r.Key] = cause, r.Key != ""
	}
}

func (s *shipping) publish(ctx context.Context, wave []*row) error {
	var msgs []bus.Message
	var rows []*row
	for _, r := range wave {
		if s.refusals >= hopelessAfter {
			s.fail(r, s.lastRefusal)
		} else if !s.failedKeys[r.Key] {
			rows, msgs = append(rows, r), append(msgs, r.message)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	err := s.bus.Publish(ctx, msgs...)
	unrouted, someUnrouted := errors.AsType[*bus.UnroutedError](err)
	refused, someRefused := errors.AsType[*bus.RefusedError](err)
	switch {
	case err == nil:
		s.noteAnswers(rows, nil, nil)
	case someUnrouted:
		s.noteAnswers(rows, unrouted.Indexes, nil)
	case someRefused:
		s.noteAnswers(rows, refused.Unrouted, refused.Indexes)
	case !errors.Is(err, bus.ErrRefused) && !errors.Is(err, bus.ErrLimit):
		return err
	case len(rows) == 1:
		s.refusals, s.lastRefusal = s.refusals+1, err
		s.fail(rows[0], err)
	default:
		// The broker does not say which it refused, so the halves have to.
		if err := s.publish(ctx, rows[:len(rows)/2]); err != nil {
			return err
		}
		return s.publish(ctx, rows[len(rows)/2:])
	}
	return nil
}

var errQueueFull = fmt.Errorf("%w it; a queue is full or down", bus.ErrRefused)

// noteAnswers keeps what was meant for one queue. An event with no subscriber is done with, as it is for Publish.
func (s *shipping) noteAnswers(rows []*row, unrouted, refused []int) {
	s.refusals = 0
	for _, r := range rows {
		r.sent = true
	}
	for _, i := range refused {
		s.fail(rows[i], errQueueFull)
	}
	for _, i := range unrouted {
		switch r, m := rows[i], &rows[i].message; {
		case m.Exchange == "":
			s.failUnrouted(r, fmt.Errorf("%w: queue %q does not exist", bus.ErrNoRoute, m.RoutingKey))
		case r.task:
			s.failUnrouted(r, fmt.Errorf("%w: none is bound to key %q on exchange %q; declare a binding", bus.ErrNoRoute, m.RoutingKey, m.Exchange))
		default:
			if _, logged := s.unheard.LoadOrStore(m.Name, true); !logged {
				s.log.Warn("no queue is bound to this event's topic; later ones of this name are not logged", "message", m.Name, "key", m.RoutingKey)
			}
		}
	}
}

func (s *shipping) failUnrouted(r *row, cause error) {
	s.unrouted[r.address()] = cause
	s.lastUnrouted.Store(new(r.address()))
	s.fail(r, cause)
}

package intake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

// Replay is host.Replay, which explains the fields.
type Replay struct {
	From, Until time.Time
	Names       []string
	Topics      []string
}

// picker returns what reports whether an event is asked for.
func (r *Replay) picker() func(*bus.Message) bool {
	var topics []topic.Pattern
	for _, pattern := range r.Topics {
		topics = append(topics, topic.Compile(pattern))
	}
	return func(m *bus.Message) bool {
		at, key := m.Time(), m.Key()
		return (at.IsZero() || !at.Before(r.From) && (r.Until.IsZero() || at.Before(r.Until))) &&
			(len(r.Names) == 0 || slices.Contains(r.Names, m.Name)) &&
			(len(topics) == 0 || slices.ContainsFunc(topics, func(p topic.Pattern) bool { return p.Match(key) }))
	}
}

// openLog attaches to the audit log. The queue is bound before the log's end is
// taken, so each event is in one of the two, and some are in both.
func (q *queue) openLog(ctx context.Context, from time.Time, r role) (*source, error) {
	config := q.intake.config
	sub := q.subscription(config.Bus.Settings().Exchange.AuditLog())
	sub.Topology.Queues = append(slices.Clip(sub.Topology.Queues), bus.Queue{Name: sub.Queue, Kind: bus.Stream, Existing: true})
	sub.HistoryOnly, sub.From = true, from
	if config.ListenFrom.After(from) {
		sub.From = config.ListenFrom
	}
	if q.route.Ordered {
		sub.Prefetch = 0 // a stream keeps its order with no round trip for each event
	}
	r.passing, r.repeats = true, true
	return q.open(ctx, sub, r)
}

func (q *queue) openReplay(ctx context.Context) (*source, error) {
	q.history.begin(q.route.PerInstance())
	picks := q.intake.replay.picker()
	s, err := q.openLog(ctx, q.intake.replay.From, role{
		replayed: true, suspicious: q.marks != nil && q.marks.BeginReplay(ctx),
		skip: func(m *bus.Message, subscribed bool) bool { return !subscribed || !picks(m) },
	})
	if errors.Is(err, bus.ErrNoRoute) {
		err = fmt.Errorf("there is no audit log to replay; switch it on in one service, with NIJN_AUDIT_LOG=true: %w", err)
	}
	return s, err
}

// readLog runs the events of a source on the audit log. It reports false if the queue stops first.
func (q *queue) readLog(log *source) bool {
	if own := q.own; own != nil {
		q.changing(func() { own.behindLog = true })
		defer q.changing(func() {
			own.behindLog = false
			q.endStall()
		})
	}
	q.busy.Go(func() { q.report(log) })
	q.pump(log)
	// The last worker may be between settling its event and taking note of it.
	return q.awaitDrained(log)
}

// replayAndJoin goes from the end of the audit log on to the queue itself.
func (q *queue) replayAndJoin() {
	if !q.readLog(q.replay) {
		return
	}
	if q.marks != nil {
		q.marks.EndReplay()
	}
	if q.own == nil {
		if q.own = q.insist("join the queue", q.openOwn); q.own == nil {
			return
		}
	}
	q.log.Info("replayed the audit log, and joined the queue", "events", q.history.join())
	q.forget(q.replay)
}

// catchUp makes up for a temporary queue that has expired during an outage, with what was in it.
func (q *queue) catchUp() {
	remade, h := int64(q.own.State().Remade), &q.history
	if remade == h.remade.Load() {
		return
	}
	defer h.remade.Store(remade)
	last := h.last()
	if q.replay == nil || !q.route.PerInstance() {
		q.log.Error("the temporary queue was gone and has been made again, so messages may have been missed; "+
			"raise NIJN_TEMPORARY_EXPIRY, or let a queue per instance Replay the audit log", "after", last, "until", time.Now())
		return
	}
	// An event that was lost with the queue may have waited for all of its retries.
	from := last.Add(-clockSlack)
	for _, delay := range q.route.Retry {
		from = from.Add(-delay)
	}
	picks := q.intake.replay.picker()
	log := q.insist("read the audit log", func(ctx context.Context) (*source, error) {
		s, err := q.openLog(ctx, from, role{skip: func(m *bus.Message, subscribed bool) bool {
			return !subscribed || h.hasHad(m) || m.Time().Before(h.began) && !picks(m)
		}})
		if errors.Is(err, bus.ErrNoRoute) {
			q.log.Error("the temporary queue and the audit log were both gone, so events may have been missed", "after", last, "until", time.Now())
			return nil, nil
		}
		return s, err
	})
	if log != nil && q.readLog(log) {
		q.log.Info("the temporary queue was gone and has been made again; caught up from the audit log", "after", last)
		h.join()
		q.forget(log)
	}
}

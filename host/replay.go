package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

// Replay picks events out of the audit log. Its zero value picks all of them.
type Replay struct {
	// From and Until bound the events' times. From counts in, and Until does not.
	From, Until time.Time
	// Names, if any, are the events' names on the wire.
	Names []string
	// Topics, if any, are patterns for their routing keys.
	Topics []string
}

const (
	// maxOverlap is how many of the last replayed events are known again if the queue holds them too.
	maxOverlap = 100_000
	// overlapEnds allows for publishers' clocks: an event that much younger than the join is past the overlap.
	overlapEnds = time.Minute
)

// replay is one queue's reading of the audit log. The queue is bound before the
// log's end is taken, so each event is in one of the two, and some are in both.
type replay struct {
	Replay
	topics []topic.Pattern

	mu     sync.Mutex
	count  int
	recent []string // a ring of the ids that were replayed last
}

func (q *queue) openReplay(ctx context.Context, asked Replay) error {
	r := &replay{Replay: asked}
	for _, pattern := range asked.Topics {
		r.topics = append(r.topics, topic.Compile(pattern))
	}
	sub := q.subscription(q.host.config.Settings.Exchange.AuditLog())
	sub.Topology.Queues = append(slices.Clip(sub.Topology.Queues), bus.Queue{Name: sub.Queue, Kind: bus.Stream, Existing: true})
	sub.HistoryOnly, sub.From = true, asked.From
	if q.Ordered {
		sub.Prefetch = 0 // a stream keeps its order with no round trip for each event
	}
	if from := q.host.config.ListenFrom; from.After(sub.From) {
		sub.From = from
	}
	q.replaying.Store(true)
	_, err := q.open(ctx, sub, r)
	if errors.Is(err, bus.ErrNoRoute) {
		return fmt.Errorf("there is no audit log to replay; switch it on in one service, with NIJN_AUDIT_LOG=true: %w", err)
	}
	return err
}

// picks reports whether m is asked for, and if so notes it as replayed.
func (r *replay) picks(m *bus.Message) bool {
	at, key := m.Time(), m.Key()
	if !at.IsZero() && (at.Before(r.From) || !r.Until.IsZero() && !at.Before(r.Until)) ||
		len(r.Names) > 0 && !slices.Contains(r.Names, m.Name) ||
		len(r.topics) > 0 && !slices.ContainsFunc(r.topics, func(p topic.Pattern) bool { return p.Match(key) }) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.recent) < maxOverlap {
		r.recent = append(r.recent, m.ID)
	} else {
		r.recent[r.count%maxOverlap] = m.ID
	}
	r.count++
	return true
}

// join goes from the end of the audit log on to the queue itself.
func (q *queue) join(log *source) {
	r := log.replay
	seen := &overlap{ids: make(map[string]bool, len(r.recent)), ends: time.Now().Add(overlapEnds)}
	for _, id := range r.recent {
		seen.ids[id] = id != ""
	}
	r.recent = nil
	q.overlap.Store(seen)

	for q.taking.Err() == nil {
		own, err := q.openOwn(q.taking)
		if err == nil {
			q.start(own)
			q.replaying.Store(false)
			q.log.Info("replayed the audit log, and joined the queue", "events", r.count)
			q.forget(log)
			return
		}
		if q.taking.Err() == nil {
			q.log.Warn("cannot join the queue yet", "cause", err.Error())
		}
		select {
		case <-time.After(time.Second):
		case <-q.taking.Done():
		}
	}
}

// forget closes a source that has run dry.
func (q *queue) forget(s *source) {
	q.mu.Lock()
	q.attached = slices.DeleteFunc(slices.Clone(q.attached), func(other *source) bool { return other == s })
	q.mu.Unlock()
	ctx, cancel := context.WithTimeout(q.host.handling, q.host.config.StartTimeout)
	defer cancel()
	if err := s.Close(ctx); err != nil {
		q.log.Error("a replayed event that failed may not have been stored; replay again", "cause", err.Error())
	}
}

// overlap is the replayed events that may come again from the queue. It is read-only.
type overlap struct {
	ids  map[string]bool
	ends time.Time
}

// isForOthers skips what a replay does not ask for, and what it has handled already.
func (q *queue) isForOthers(j *job) bool {
	m := &j.delivery.Message
	if r := j.worker.replay; r != nil {
		if j.ctx.Attempt == 1 && len(j.failures) == 0 {
			j.skipped = !slices.ContainsFunc(j.candidates, j.takes.handler) || !r.picks(m)
		}
	} else if seen := q.overlap.Load(); seen != nil && m.Headers[bus.HeaderQueue] == nil {
		j.skipped = seen.ids[m.ID]
		if m.Time().After(seen.ends) {
			q.overlap.Store(nil)
		}
	}
	return j.skipped
}

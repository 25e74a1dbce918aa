package rabbitmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// reader is what the consumer of a stream remembers from one session to the next.
type reader struct {
	id string
	// The first knock bears the id. It comes back unless another reader was at work.
	knocked   bool
	unopposed atomic.Bool

	began    record    // the first record of its latest turn; zero before it has had one
	progress *progress // of that turn
	// shown is the progress that History reports; nil for a standby.
	shown atomic.Pointer[progress]
}

// newReader returns nil for a queue that is no stream.
func newReader(sub bus.Subscription, queue bus.Queue) (*reader, error) {
	position, _ := sub.Topology.Queue(queue.Position)
	switch {
	case queue.Kind != bus.Stream && sub.HistoryOnly:
		return nil, fmt.Errorf("consume queue %q: only a stream has a history; make it one, or leave out HistoryOnly", queue.Name)
	case queue.Kind != bus.Stream:
		return nil, nil
	case !sub.HistoryOnly && (!position.Ordered || position.Kind != bus.Quorum):
		return nil, fmt.Errorf("consume stream %q: it has nowhere to keep its place; "+
			"let its Position name an ordered quorum queue of the topology", queue.Name)
	}
	return &reader{id: rand.Text()}, nil
}

func (c *consumer) History() bus.History {
	if c.reader != nil {
		if p := c.reader.shown.Load(); p != nil {
			return p.history()
		}
	}
	return bus.History{}
}

// beginReading finds the place to read from, and attaches the session there.
// Unless it reads only history, the session holds the position queue.
func (s *session) beginReading(ctx context.Context) (err error) {
	r := s.reader
	saved := r.began
	if s.position != nil {
		stored, err := s.position.read(ctx)
		if err != nil {
			return err
		}
		// If ours is the newer, the position queue has been emptied.
		if stored.newerThan(&saved) {
			saved = stored
		}
	}
	found, err := s.survey(ctx, saved.Marker)
	if err != nil {
		return err
	}
	p := s.resume(&saved, found)

	first := record{
		Version: recordVersion, Term: saved.Term + 1, Reader: r.id, From: s.sub.From.UTC(), Marker: found.end,
		Running: true, Suspicion: saved.Suspicion, Lethal: saved.Lethal,
	}
	if s.position != nil {
		if err := s.beginTurn(ctx, first, p); err != nil {
			return err
		}
	}
	r.began, r.progress, s.progress = first, p, p
	r.shown.Store(p)

	next, _ := p.place()
	s.incoming, err = s.ch.Consume(s.full.queue, consumerTag, false, false, false, false, amqp.Table{streamOffset: next})
	return err
}

// resume decides where to begin, and brings the blame in saved up to date.
func (s *session) resume(saved *record, found extent) *progress {
	r, from := s.reader, s.sub.From
	hasRead, ours := r.progress != nil, saved.Reader == r.id
	if hasRead && ours {
		saved.Next, _ = r.progress.place()
	}
	replaced := found.replaced || saved.Next > found.end.Offset
	if replaced {
		s.log.Warn("the stream has been made anew or has lost its end, so the saved place means nothing")
		*saved = record{Term: saved.Term}
	} else if saved.Running && !ours {
		saved.countDeath(found.end.Offset)
	}

	p := &progress{end: found.end.Offset, head: found.oldest}
	inherits := hasRead || !r.unopposed.Load() && saved.From.Equal(from)
	switch {
	case !from.IsZero() && (!inherits || saved.Reader == ""):
		if p.head = found.from; from.Before(found.begins) {
			p.begins = found.begins
		}
	case replaced:
		p.begins = found.beginning()
	case hasRead && ours:
		p = r.progress
	case saved.Reader != "":
		p.head, p.used = saved.Next, saved.Head
	}
	p.skipTo(found.oldest, found.beginning())
	return p
}

// beginTurn stores that a reader is at work before any message can kill it.
func (s *session) beginTurn(ctx context.Context, first record, p *progress) error {
	t := &turn{position: s.position, progress: p, record: first, alone: -1, due: make(chan struct{}, 1)}
	if err := t.save(ctx); err != nil {
		return err
	}
	saving, stop := context.WithCancel(s.alive)
	s.turn, s.stopSaving = t, stop
	s.bus.Spawn(func() { t.keepSaving(saving) })
	return nil
}

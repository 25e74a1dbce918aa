package combination

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/listener"
)

// arrivals is what has left the service's outbox, in order and with its duplicates.
type arrivals struct {
	followUps  []followUp
	notes      []service.Note
	reminders  []reminder
	cancellers []int32 // the jobs that cancelled a reminder in time
}

// reminder is one arrival of a job's reminder.
type reminder struct {
	job            int32
	messageID      string
	stamp, arrived time.Time
}

// followUp is one arrival of a job's follow-up event.
type followUp struct {
	job       int32
	messageID string
}

// subscriber is another service, which keeps the arrivals. It is safe for concurrent use.
type subscriber struct {
	mu   sync.Mutex
	seen arrivals
}

func newSubscriber(t *testing.T, b *hostbuilder.Builder) *subscriber {
	s := &subscriber{}
	h, err := b.AddListeners(listener.Of[subscription]()).RegisterDependencies(fx.Supply(s)).Start()
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	return s
}

func (s *subscriber) arrivals() arrivals {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

// subscription has one worker, and so sees the order of its queue.
type subscription struct {
	_ listener.Queue                   `queue:"arrivals"`
	_ listener.Topic[service.FollowUp] `method:"FollowUp"`
	_ listener.Topic[service.Note]     `method:"Note"`
	_ listener.Topic[service.Reminder] `method:"Reminder"`

	To *subscriber `inject:""`
}

func (s *subscription) FollowUp(ctx context.Context, e service.FollowUp) error {
	s.To.mu.Lock()
	defer s.To.mu.Unlock()
	s.To.seen.followUps = append(s.To.seen.followUps, followUp{e.Job, listener.Delivery(ctx).MessageID})
	if e.InTime {
		s.To.seen.cancellers = append(s.To.seen.cancellers, e.Job)
	}
	return nil
}

func (s *subscription) Reminder(ctx context.Context, e service.Reminder) error {
	s.To.mu.Lock()
	defer s.To.mu.Unlock()
	d := listener.Delivery(ctx)
	s.To.seen.reminders = append(s.To.seen.reminders, reminder{e.Job, d.MessageID, d.Time, time.Now()})
	return nil
}

func (s *subscription) Note(_ context.Context, n service.Note) error {
	s.To.mu.Lock()
	defer s.To.mu.Unlock()
	s.To.seen.notes = append(s.To.seen.notes, n)
	return nil
}

package combination

import (
	"context"
	"sync"
	"testing"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/listener"
)

// arrivals is what has left the service's outbox, in order and with its duplicates.
type arrivals struct {
	followUps []followUp
	notes     []service.Note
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

	To *subscriber `inject:""`
}

func (s *subscription) FollowUp(ctx context.Context, e service.FollowUp) error {
	s.To.mu.Lock()
	defer s.To.mu.Unlock()
	s.To.seen.followUps = append(s.To.seen.followUps, followUp{e.Job, listener.Delivery(ctx).MessageID})
	return nil
}

func (s *subscription) Note(_ context.Context, n service.Note) error {
	s.To.mu.Lock()
	defer s.To.mu.Unlock()
	s.To.seen.notes = append(s.To.seen.notes, n)
	return nil
}

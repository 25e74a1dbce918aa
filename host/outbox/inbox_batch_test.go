package outbox

import (
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

// batchScreener is a chain on a batch queue. Its first step stops negative payments.
type batchScreener struct {
	_ listener.Queue       `queue:"screened"`
	_ listener.Topic[paid] `method:"Screen" step:"1" inbox:"true"`
	_ listener.Topic[paid] `method:"Book" step:"2"`

	screenings, bookings chan int
}

func (s *batchScreener) Screen(e paid) error {
	if s.screenings <- e.N; e.N < 0 {
		return listener.Stop("a negative payment")
	}
	return nil
}

func (s *batchScreener) Book(events []paid) {
	for _, e := range events {
		s.bookings <- e.N
	}
}

func TestADuplicateStaysStoppedOnABatchQueue(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, r *rig) {
		s := &batchScreener{screenings: make(chan int, 10), bookings: make(chan int, 10)}
		_, h := r.start(hostbuilder.New().AddListeners(listener.OfFunc(func() *batchScreener { return s })))
		hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: -1}))
		hosttest.Equal(t, "the first to be screened", hosttest.Receive(t, s.screenings), -1)

		hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: -1}))
		hosttest.Must(t, h.Publisher().Publish(t.Context(), paid{N: 2}))
		hosttest.Equal(t, "the next to be screened", hosttest.Receive(t, s.screenings), 2)
		hosttest.Equal(t, "the first to be booked", hosttest.Receive(t, s.bookings), 2)
	})
}

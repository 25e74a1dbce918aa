package bus

import (
	"context"
	"fmt"
	"time"
)

// Subscription says what to consume.
//
// A stream has one reader at a time, and the others stand by in good health.
// The reader gets what it, and those before it, have not settled; the very
// first begins at the oldest. After a crash, what was settled since the place
// was last saved comes again.
type Subscription struct {
	// Queue names a queue in Topology.
	Queue string
	// Topology is declared first, and again whenever the broker may have lost it.
	Topology Topology
	// Workers is how many deliveries the reader works on at once, at least 1.
	Workers int
	// Prefetch, if set, is the most deliveries that are unsettled at once. If
	// not, that is Workers until [Consumer.Want] says otherwise, and it is no
	// more than fit in about 32 MiB, unless the workers need more.
	Prefetch int
	// Paced says that the reader may need fewer deliveries than it has workers.
	// Unless Prefetch is set, it begins with one, and Want may ask for as few.
	Paced bool
	// InOrder says that the reader depends on the queue's order. For as long as
	// it is the only one, what comes back then comes before what was behind it.
	InOrder bool

	// From, if set, makes a stream's reader begin no later than the first
	// message of that [Message.Time], wherever the saved place is. Earlier ones
	// may come too. A reader that has reconnected goes on from the saved place.
	// So does a standby that takes over, unless it was started later than the
	// reader before it, and that one had no From or one over a minute later.
	From time.Time
	// HistoryOnly reads a stream, from From or the oldest message up to the end
	// that it has now, and then closes Deliveries. It waits for no other
	// reader, and neither reads nor saves a place.
	HistoryOnly bool
}

// Check returns the queue to consume, or what is wrong with s.
func (s Subscription) Check() (Queue, error) {
	q, found := s.Topology.Queue(s.Queue)
	isLock := func(name string) bool {
		lock, _ := s.Topology.Queue(name)
		return lock.Ordered && lock.Kind == Quorum
	}
	var fault string
	switch {
	case !found:
		fault = "it is not in the subscription's topology; add it there"
	case s.Prefetch < 0:
		fault = "its prefetch is negative; use a positive number, or 0 for the default"
	case s.HistoryOnly && q.Kind != Stream:
		fault = "only a stream has a history; make it one, or leave out HistoryOnly"
	case q.Kind == Stream && !s.HistoryOnly && !isLock(q.Position):
		fault = "the stream has nowhere to keep its position; let its Position name an ordered quorum queue of the topology"
	case q.Lock != "" && !isLock(q.Lock):
		fault = "its Lock is missing; let it name an ordered quorum queue of the topology"
	default:
		return q, nil
	}
	return q, fmt.Errorf("consume queue %q: %s", s.Queue, fault)
}

// Consumer is one reader of one queue. Consumers of the same queue compete.
// Only Close waits for the broker.
type Consumer interface {
	// Deliveries yields the queue's messages, in order. The channel outlives
	// any outage. It is closed after Stop, behind what was already fetched.
	Deliveries() <-chan *Delivery

	// Changed is signalled when deliveries are lost or State changes, and before
	// any later delivery is yielded.
	Changed() <-chan struct{}

	// Want asks for up to n unsettled deliveries, between Workers and
	// [MaxWant]. It takes none back, and those in hand may come on top until they
	// are settled. A Prefetch that is set wins.
	Want(n int)

	// GiveBack returns every unsettled delivery but those in keep, read or not,
	// to the queue. They are lost from then on. If that would not serve the
	// purpose, it does nothing and reports false. Those in keep may have to be
	// settled before more arrive, and a Hold then gives them back too.
	GiveBack(purpose Purpose, keep []*Delivery) bool

	// Resume ends a [Pause]. Without one it does nothing.
	Resume()

	// Stalled says that the reader has n unsettled deliveries, so many of them
	// held, and can go on with none until a hold ends. Zeros say that it is not
	// stalled. A reader that never calls it is, once each worker has a hold. Only
	// a driver that can skip time has a use for it. A negative n stands for all that
	// the reader has and may yet get, since it reads on only after another consumer.
	Stalled(n, held int)

	// Working adds to the count of jobs that go on though their deliveries are
	// settled. It too is only for a driver that can skip time.
	Working(change int)

	// HasAll reports whether the driver is sure that a reader with n unsettled
	// deliveries has all that it can get for now. One that cannot know says false.
	HasAll(n int) bool

	// Stop asks for no more messages. Deliveries that were already fetched still
	// arrive and can still be settled.
	Stop()

	// Close stops, completes the settlements made so far, and gives every
	// unsettled delivery back to the broker. Settling one later does nothing.
	// Closing twice is harmless.
	Close(ctx context.Context) error

	// State says what a reader may have to act on.
	State() State

	// History says how far a stream's reader is with what was stored before it began.
	History() History

	// Health is nil only while the consumer is attached to its queue, stands by or is paused.
	Health() error
}

// MaxWant is the most that [Consumer.Want] can get, unless there are more workers.
const MaxWant = 8192

// Purpose is why a reader gives deliveries back.
type Purpose int

const (
	// Share lets competing consumers work on them.
	Share Purpose = iota
	// Refresh gets them delivered anew, before the broker's ack timeout ends.
	Refresh
	// HandOver lets a standby, if there is one, become the reader once those in keep are settled.
	HandOver
	// Pause also takes no more until [Consumer.Resume], through any outage. Once
	// those in keep are settled, the consumer holds no lock. Its temporary queue
	// does not expire meanwhile. If the deliveries cannot go back yet, or more were
	// on their way, the pause begins all the same, and the reader asks again.
	Pause
)

// State is a consumer's standing with its queue.
type State struct {
	// Standby says that the queue has one reader, and that this consumer is not it.
	Standby bool
	// Remade counts the times that it found its temporary queue gone, with all
	// that was in it, and declared it again.
	Remade int
}

// History is a stream reader's progress. It is zero for a standby and for other kinds of queue.
type History struct {
	// Left is about how many of those messages are not yet settled. It is above
	// zero from when Consume returns until they all are.
	Left int64
	// Begins is the time of the oldest message that is kept, if the reader has
	// found that it was to begin earlier: at From, or at a place that is gone.
	Begins time.Time
}

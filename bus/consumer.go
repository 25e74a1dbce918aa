package bus

import (
	"context"
	"time"
)

// Subscription says what to consume.
//
// A stream has one reader at a time, and the others stand by in good health.
// The reader goes on behind the last message that it, or the one before it,
// settled with all earlier ones; the very first begins at the oldest. After a
// crash, what was settled since the place was last saved comes again.
type Subscription struct {
	// Queue names a queue in Topology.
	Queue string
	// Topology is declared first, and again whenever the broker may have lost it.
	Topology Topology
	// Workers is how many deliveries the reader works on at once, at least 1.
	Workers int
	// Prefetch is the most deliveries that are unsettled at once.
	// Zero leaves it to the driver, which picks no fewer than Workers.
	Prefetch int

	// From, if set, makes a stream's reader begin no later than the first
	// message of that [Message.Time], wherever the saved place is. Earlier ones
	// may come too. A standby that takes over from a reader with the same From
	// goes on from the saved place, and so does a reader that has reconnected.
	From time.Time
	// HistoryOnly reads a stream, from From or the oldest message up to the end
	// that it has now, and then closes Deliveries. It waits for no other
	// reader, and neither reads nor saves a place.
	HistoryOnly bool
}

// Consumer is one reader of one queue. Consumers of the same queue compete.
type Consumer interface {
	// Deliveries yields the queue's messages, in order. The channel outlives
	// any outage. It is closed after Stop, behind what was already fetched.
	Deliveries() <-chan *Delivery

	// Stop asks for no more messages, and does not wait. Deliveries that were
	// already fetched still arrive and can still be settled.
	Stop()

	// Close stops, completes the settlements made so far, and gives every
	// unsettled delivery back to the broker. Settling one later does nothing.
	// Closing twice is harmless.
	Close(ctx context.Context) error

	// History says how far a stream's reader is with what was stored before it began.
	History() History

	// Health is nil only while the consumer is attached to its queue.
	Health() error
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

// Delivery is a message on loan from a queue. Until it is settled, by one call
// to Ack or Move, the broker delivers it again if the consumer goes away.
type Delivery struct {
	Message
	// Lethal says that process after process has died while it had this
	// message, and no other, in hand. Park it; do not run it.
	Lethal bool
	// Redelivered says that a consumer has had it before, and did not settle it.
	Redelivered bool
	// Replayed says that it was in the stream before this reader began.
	Replayed bool
	Receipt
}

// Receipt settles one delivery. No method waits for the broker.
type Receipt interface {
	// Ack removes the message from its queue.
	Ack()

	// Move stores [Message.Forward] of the delivery in another queue of the
	// subscription's topology, and only then removes the original. The driver
	// keeps trying for as long as it holds the delivery.
	//
	// The only error is [ErrLimit], when the headers do not fit; the delivery
	// then stays unsettled. With no headers to add, Move cannot fail.
	Move(queue string, add Headers) error

	// Hold waits for d, with the delivery in hand. It returns false, early, if
	// ctx ends or the broker has taken the delivery back.
	Hold(ctx context.Context, d time.Duration) bool
}

package bus

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Delivery is a message on loan from a queue. Until it is settled, by one call
// to Ack or Move, the broker delivers it again if the consumer goes away.
type Delivery struct {
	Message
	// Arrived is when the consumer got it from the broker.
	Arrived time.Time
	// Redelivered says that a consumer may have had it before, and did not settle it.
	Redelivered bool
	// Replayed says that it was in the stream before this reader began.
	Replayed bool
	Receipt
}

// Receipt settles one delivery.
type Receipt interface {
	// Ack removes the message from its queue. It does not wait for the broker.
	Ack()

	// Move stores [Message.Forward] of the delivery in another queue of the
	// subscription's topology, and only then removes the original. It does not
	// wait: the driver keeps trying for as long as it holds the delivery.
	//
	// The only error is [ErrLimit], when the headers do not fit; the delivery
	// then stays unsettled. With no headers to add, Move cannot fail.
	Move(queue string, add Headers) error

	// Confirm waits until the broker has the Ack or Move that was made. After
	// false, the message may or may not come again.
	Confirm(ctx context.Context) bool

	// Hold waits for d, with the delivery in hand. It returns false if the
	// delivery is lost, and early if ctx ends or the broker has taken it back.
	Hold(ctx context.Context, d time.Duration) bool

	// HoldUntil is Hold for a message that must not run before t on the bus's
	// clock, so no driver cuts it short. Unless a Prefetch is set, another
	// delivery may come in its place meanwhile, for up to [MaxPutOff] of them.
	HoldUntil(ctx context.Context, t time.Time) bool

	// Lost says why an unsettled delivery is back in its queue, or is nil. It
	// matches [ErrGivenBack] or an [*AckTimeoutError] where that is the cause.
	// Settling a lost delivery does nothing.
	Lost() error
}

// A consumer makes room for so many deliveries in [Receipt.HoldUntil], and for so many bytes of them.
const (
	MaxPutOff      = MaxWant + 512
	MaxPutOffBytes = 24 << 20
)

// ErrGivenBack is why a delivery is lost after [Consumer.GiveBack].
var ErrGivenBack = errors.New("the consumer gave the message back")

// AckTimeoutError says that the broker took back all of a consumer's
// deliveries, because one of them was unsettled for longer than it allows.
type AckTimeoutError struct{ Timeout time.Duration }

func (e *AckTimeoutError) Error() string {
	return fmt.Sprintf("the broker takes back a message that is not done within its ack timeout of %v; "+
		"raise consumer_timeout, or consumer-timeout in a policy for this queue, or split the work", e.Timeout)
}

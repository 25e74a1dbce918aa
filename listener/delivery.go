package listener

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
)

// Info is what came with a message, apart from its body.
type Info struct {
	// RoutingKey is the key under which it was published, on a retry too.
	RoutingKey string
	// MessageID is the same on every attempt, so it can tell a repeat.
	MessageID string
	// CorrelationID is shared by all that follows from one first message.
	CorrelationID string
	// Name is its name on the wire. A foreign sender may have given none.
	Name  string
	Queue string
	// Time is when it was published, or zero if its sender did not say.
	Time time.Time
	// Attempt counts from 1.
	Attempt int
	// Replayed says that it comes from history: a stream or the audit log held it before the host began to read.
	Replayed bool
	// Headers are shared with the message's other handlers. Do not change them.
	Headers bus.Headers
}

// Delivery describes the message that ctx's handler is working on. Outside a
// handler it returns the zero Info, and for a batch, that of its first message.
func Delivery(ctx context.Context) Info {
	d := delivery.From(ctx)
	if d == nil {
		return Info{}
	}
	return describe(d)
}

// Deliveries describes each message of a batch, in the order of the handler's slice.
func Deliveries(ctx context.Context) []Info {
	d := delivery.From(ctx)
	if d == nil {
		return nil
	}
	if d.Batch == nil {
		return []Info{describe(d)}
	}
	infos := make([]Info, len(d.Batch))
	for i, member := range d.Batch {
		infos[i] = describe(member)
	}
	return infos
}

func describe(d *delivery.Context) Info {
	return Info{
		RoutingKey:    d.Message.Key(),
		MessageID:     d.Message.ID,
		CorrelationID: d.CorrelationID(),
		Name:          d.Message.Name,
		Queue:         d.Queue,
		Time:          d.Message.Time(),
		Attempt:       d.Attempt,
		Replayed:      d.Replayed,
		Headers:       d.Message.Headers,
	}
}

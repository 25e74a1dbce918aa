package delivery

import (
	"context"
	"time"

	"github.com/nijn/nijn/bus"
)

// Schedule keeps messages until their time, in a transaction or each call in one of its own.
type Schedule interface {
	// Add is [Sink.Store] for messages that are to wait.
	Add(ctx context.Context, msgs []bus.Message, isTask func(index int) bool, slot Slot) error
	// Cancel reports whether it has removed the message with this id.
	Cancel(ctx context.Context, id string) (bool, error)
}

// Slot is a place in a [Schedule].
type Slot struct {
	Due time.Time
	ID  string // if set, there is one message
}

// Attachment ties a publisher to an outbox.
type Attachment struct {
	Schedule Schedule
	// Chosen says that the schedule is a transaction which was asked for. Any other gives way to a handler's.
	Chosen bool
	// MessageID and MessageName, if set, stand in for a new id and the type's name.
	MessageID, MessageName string
}

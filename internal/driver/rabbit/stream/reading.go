package stream

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/place"
	"github.com/nijn/nijn/internal/wait"
)

// Reading is a reader's way through the stream on one channel. Arguments and
// Take are for one goroutine at a time.
type Reading struct {
	progress    *place.Progress
	saver       *saver // nil if it reads only history
	cursor      int64  // the first offset that Take has not had
	historyOnly bool
}

// Arguments make a subscription go on behind the last message that Take had.
func (r *Reading) Arguments() amqp.Table { return amqp.Table{streamOffset: r.cursor} }

// Fate is what a reader does with a message from the stream.
type Fate int

// The fates.
const (
	Deliver Fate = iota
	Pass         // it is settled already, or is one of nijn's markers
	End          // it lies behind the history that was asked for
)

// Take notes that d has been read, and fills in what the stream knows of it.
func (r *Reading) Take(d *bus.Delivery) (offset int64, fate Fate) {
	offset, _ = d.Headers.Int(streamOffset)
	delete(d.Headers, streamOffset)
	switch {
	case offset < r.cursor:
		return offset, Pass
	case r.historyOnly && offset >= r.progress.End():
		r.progress.ReachEnd()
		return offset, End
	case r.saver != nil && offset%saveAfter == 0:
		wait.Signal(r.saver.due)
	}
	r.cursor = offset + 1
	wanted, again := r.progress.Take(offset, &d.Message)
	if !wanted || d.Name == markerName {
		r.progress.Settle(offset)
		return offset, Pass
	}
	d.Redelivered, d.Replayed = again, offset < r.progress.End()
	return offset, Deliver
}

// Settle notes that the message at offset is not to come again.
func (r *Reading) Settle(offset int64) { r.progress.Settle(offset) }

// Finish saves the place for the last time.
func (r *Reading) Finish(ctx context.Context) {
	if r.saver != nil {
		r.saver.finish(ctx)
	}
}

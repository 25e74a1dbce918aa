package dispatch

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// Inbox runs around a handler that is tagged inbox:"true". For a duplicate it
// does not call next, and returns the effect of the first run.
type Inbox func(ctx context.Context, call InboxCall, next func(context.Context) (Effect, error)) (Effect, error)

// InboxCall is a handler's run, as an [Inbox] sees it.
type InboxCall struct {
	Handler string
	// MessageID tells a duplicate. It is empty if nothing does.
	MessageID string
	// Redelivered says that whoever had the message before has lost it.
	Redelivered bool
	Waiter
}

// Waiter is how a job can wait for something other than its handler. The zero value waits in place.
type Waiter struct {
	// Patience, if set, ends when the job should go back to its queue rather than wait any longer.
	Patience context.Context
	// LendPlace, if set, is called for each wait. Until takeBack, a command from the same
	// host may run in this worker's place, and the time does not count as the job's.
	LendPlace func() (takeBack func())
}

// Lend calls LendPlace, if there is one.
func (w Waiter) Lend() (takeBack func()) {
	if w.LendPlace == nil {
		return func() {}
	}
	return w.LendPlace()
}

// Effect is what the rest of an attempt needs to know of a handler that has succeeded.
type Effect struct {
	Stopped bool   // its chain
	Result  []byte // a command's, encoded; nil if it has none
}

// ErrPostponed, in an Inbox's error, says that the message is to run later, and has used no attempt.
var ErrPostponed = errors.New("the message waits, and uses no attempt")

// postponeFor is how long such a message is held.
const postponeFor = 50 * time.Millisecond

var errResultNotKept = errors.New("this command has run already, and its result was not kept")

func (in invocation) throughInbox(ctx context.Context) (stopped bool, err error) {
	h, s := in.handler, in.scope
	if !h.Inbox {
		return in.call(ctx)
	}
	if !h.ReturnsResult || !h.needsResult {
		return in.once(ctx)
	}
	// A duplicate may come in another codec, so the result is kept in the type's own.
	callers := in.codec
	in.codec = h.bodies.Writer(h.reply)
	if stopped, err = in.once(ctx); err != nil {
		return stopped, err
	}
	if s.result, err = in.codec.Transcode(h.reply, s.result, callers); err != nil {
		return stopped, fmt.Errorf("the command ran, but its result cannot be encoded for this caller: %w", err)
	}
	return stopped, nil
}

// once calls the handler, or repeats the effect of its first run.
func (in invocation) once(ctx context.Context) (stopped bool, err error) {
	for s := in.scope; ; {
		ran := false
		effect, err := in.pipeline.config.Inbox(ctx, InboxCall{in.handler.Name, in.messageID, s.redelivered, *s.waiter}, func(ctx context.Context) (e Effect, err error) {
			ran = true
			if e.Stopped, err = in.call(ctx); in.handler.ReturnsResult {
				e.Result = s.result
			}
			return e, err
		})
		switch {
		case err == nil && !ran:
			s.repeated = true
			return effect.Stopped, in.repeat(effect)
		case !errors.Is(err, ErrPostponed):
			return effect.Stopped, err
		case s.waiter.Patience != nil:
			s.postponed = true
			return false, err
		case ctx.Err() != nil:
			return false, err
		}
	}
}

// repeat leaves the attempt as the handler's first run did.
func (in invocation) repeat(first Effect) error {
	h, s := in.handler, in.scope
	if first.Stopped {
		s.stopReason = h.Name + " stopped it"
	}
	if first.Result == nil && h.needsResult && in.codec.IsProtobuf() {
		first.Result = []byte{} // a store may keep no bytes as none
	}
	switch {
	case !h.ReturnsResult || !h.needsResult:
		return nil
	case first.Result == nil:
		return errResultNotKept
	case h.Step > 0:
		result := reflect.New(h.Method.Type.Out(0))
		if err := in.codec.Decode(h.reply, first.Result, result.Interface()); err != nil {
			return fmt.Errorf("this command has run already, and the result that was kept is no %v: %w", result.Type().Elem(), err)
		}
		s.ctx.Previous = result.Elem().Interface()
	}
	s.result = first.Result
	return nil
}

package publisher

import (
	"context"
	"errors"
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
)

// Why a Publish or Send can fail, other than with a handler's own error. Match
// them with [errors.Is]. A timeout also matches ErrUnavailable or ErrUnknownOutcome.
var (
	// ErrNoRoute says that the message's queue does not exist.
	ErrNoRoute = bus.ErrNoRoute
	// ErrTimeout says that the deadline passed. It also matches [context.DeadlineExceeded].
	ErrTimeout error = timeout{}
	// ErrUnavailable says that nothing was sent, so it is safe to try again.
	ErrUnavailable = bus.ErrUnavailable
	// ErrUnknownOutcome says that the message went out, and may or may not be handled.
	ErrUnknownOutcome = bus.ErrUnknownOutcome
	// ErrPending says that a command tagged expires:"never" has no reply yet, but is stored and will run.
	ErrPending = bus.ErrPending
)

// A handler that passes on a timeout gives its caller one. The other errors
// stay behind, or that caller would take them to be about its own message.
func init() { exceptions.RegisterValue("nijn.Timeout", ErrTimeout) }

type timeout struct{}

func (timeout) Error() string { return "timed out" }
func (timeout) Unwrap() error { return context.DeadlineExceeded }
func (timeout) Timeout() bool { return true }

// fromBus makes a driver's error match ErrTimeout if a deadline caused it.
func fromBus(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	return err
}

// unanswered is a call that ended with no reply.
type unanswered struct {
	id string
	error
}

func (u *unanswered) Unwrap() error { return u.error }

// CallID returns the id of the call that err says went unanswered, or "".
func CallID(err error) string {
	if u, ok := errors.AsType[*unanswered](err); ok {
		return u.id
	}
	return ""
}

// Package exceptions carries the error of a command handler to its caller, so
// that errors.Is, errors.As and the text give both the same answers.
//
// Start with [Register] for an error type and [RegisterValue] for a sentinel,
// in a package that both sides import. Any other error crosses as its text.
// [Permanent] marks a failure that is not worth a retry.
//
// The package knows no bus. The host and the publisher use [Codec] to turn
// errors into reply bodies and back.
package exceptions

import (
	"encoding/json"
	"errors"
)

// ReplyName is the message name of a reply whose body is an error envelope.
const ReplyName = "nijn.Exception"

// ErrDecode is matched by a received error whose data does not fit its type,
// or whose body is no envelope.
var ErrDecode = errors.New("nijn: cannot decode the remote error")

// Exception is a remote error that has no Go type in this process. A handler
// may return one to answer with a name that it has not registered.
type Exception struct {
	Type    string // the sender's name for the error, or empty
	Message string

	// What came with the name is kept, since the next service may know it.
	data   json.RawMessage
	lost   bool
	causes []error

	misfit bool // the data could not be decoded here
}

// Error returns e.Message.
func (e *Exception) Error() string { return e.Message }

// Unwrap returns the errors that the remote error wrapped or joined.
func (e *Exception) Unwrap() []error { return e.causes }

// Is reports whether target is [ErrDecode] and e could not be decoded.
func (e *Exception) Is(target error) bool { return e.misfit && target == ErrDecode }

// standIn is a received error that errors.As must not take for an *Exception.
// It gives a resolved error the text and causes that it had at the handler.
type standIn struct {
	received *Exception
	inner    []error
}

func (s *standIn) Error() string   { return s.received.Message }
func (s *standIn) Unwrap() []error { return s.inner }

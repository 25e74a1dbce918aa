// Package envelope turns errors into reply bodies and back, and keeps the
// registry of their names. Package exceptions is the part of it that users see.
//
// Start with [Codec]. It knows no bus.
package envelope

import (
	"encoding/json"
	"errors"
)

// ReplyName is the message name of a reply whose body is an error envelope.
const ReplyName = "nijn.Exception"

// ErrDecode is exceptions.ErrDecode.
var ErrDecode = errors.New("nijn: cannot decode the remote error")

// Exception is exceptions.Exception.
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

// Package exceptions carries the error of a command handler to its caller, so
// that errors.Is, errors.As and the text give both the same answers.
//
// Start with [Register] for an error type and [RegisterValue] for a sentinel,
// in a package that both sides import. Any other error crosses as its text.
// [Permanent] marks a failure that is not worth a retry.
package exceptions

import "github.com/nijn/nijn/internal/envelope"

// Register lets errors of type T cross under name, with their exported fields.
// T is the type that handlers return, usually a pointer. Both sides register
// it, best in an init function beside the type.
//
// Register is safe for concurrent use and never panics. A bad registration has
// no effect, and the host reports it at start; see [Check].
func Register[T error](name string) { envelope.Register[T](name) }

// RegisterValue lets the sentinel err cross under name, so that errors.Is finds
// it at the caller. Bad registrations are treated as by [Register].
func RegisterValue(name string, err error) { envelope.RegisterValue(name, err) }

// Check returns an error that lists every bad registration so far, or nil.
// The host calls it at start.
func Check() error { return envelope.Check() }

// Exception is a remote error that has no Go type in this process. A handler
// may return one to answer with a name that it has not registered.
//
// A pointer to it is an error. It has two fields, both strings: Type is the
// sender's name for the error, or empty, and Message is its text. It unwraps to
// the errors that the remote one wrapped or joined.
type Exception = envelope.Exception

// ErrDecode is matched by a received error whose data does not fit its type,
// or whose body is no envelope.
var ErrDecode = envelope.ErrDecode

// Permanent marks err as a failure that a retry cannot mend, so the event or
// task is parked at once. The mark changes neither the text nor what errors.Is
// and errors.As find, and it does not cross to a caller. Permanent(nil) is nil.
func Permanent(err error) error { return envelope.Permanent(err) }

// IsPermanent reports whether err is, or wraps, an error from [Permanent]. An
// error with several causes is permanent only if each is, since a retry may
// still mend the others.
func IsPermanent(err error) bool { return envelope.IsPermanent(err) }

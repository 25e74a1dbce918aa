package bus

import (
	"errors"
	"fmt"
)

// What can go wrong on any driver. Match them with [errors.Is]. An error that
// is due to a context also matches that context's error.
var (
	// ErrNoRoute says that no queue took the message.
	ErrNoRoute = errors.New("no queue takes the message")
	// ErrLimit says that the wire cannot carry the message, or that it is over
	// the broker's max_message_size or frame_max. Nothing was sent.
	ErrLimit = errors.New("over a limit")
	// ErrUnavailable says that the broker was out of reach. Nothing was sent.
	ErrUnavailable = errors.New("the broker is unavailable, so nothing was sent")
	// ErrUnknownOutcome says that something was sent, and may or may not have arrived.
	ErrUnknownOutcome = errors.New("the outcome is unknown")
	// ErrPending says that a stored command has no reply yet. It will still run.
	ErrPending = errors.New("the command is stored and will run")
	// ErrRefused says that the broker answered no, as for a missing exchange or
	// a full queue. Other queues on the message's route may have kept it.
	ErrRefused = errors.New("the broker refused")
	// ErrClosed says that the bus or consumer has been closed.
	ErrClosed = errors.New("the bus is closed")
)

// UnroutedError lists the messages of one Publish that reached no queue.
// The others are stored. It matches [ErrNoRoute].
type UnroutedError struct {
	// Indexes are positions among Publish's messages, in ascending order.
	Indexes []int
}

func (e *UnroutedError) Error() string {
	return fmt.Sprintf("no queue takes %d of the messages", len(e.Indexes))
}

func (e *UnroutedError) Unwrap() error { return ErrNoRoute }

// RefusedError lists the messages of one Publish that a queue has turned down.
// The others are stored, or are among the unrouted. It matches [ErrRefused].
type RefusedError struct {
	// Indexes and Unrouted are positions among Publish's messages, in ascending order.
	Indexes, Unrouted []int
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("%v %d of the messages; a queue is full or down", ErrRefused, len(e.Indexes))
}

func (e *RefusedError) Unwrap() error { return ErrRefused }

// ConflictError says that a queue or exchange exists with other arguments.
type ConflictError struct {
	Kind     string // "queue" or "exchange"
	Name     string
	Argument string // as RabbitMQ names it, such as "x-queue-type"
	Have     string // the value on the broker
	Want     string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%s %q exists with %s = %s, but this service needs %s = %s; %s",
		e.Kind, e.Name, e.Argument, e.Have, e.Argument, e.Want, e.fix())
}

func (e *ConflictError) fix() string {
	replace := "use another name, or delete the " + e.Kind + " once it is out of use"
	switch {
	case e.Kind == "exchange" && e.Argument == "auto_delete":
		return "match it with hostbuilder.AutoDelete, or auto_delete in the config file; or " + replace
	case e.Kind != "exchange" || e.Argument != "durable":
		return "match it in the service, " + replace
	case e.Have == "false":
		return "if it is the bus's own and a Minor.Nijn service made it, set NIJN_COMPAT=minor-nijn; " +
			"declare any other with hostbuilder.Transient, or durable: false in the config file; or " + replace
	}
	return "a service without NIJN_COMPAT=minor-nijn, or one that declares it without hostbuilder.Transient, made it durable: " +
		"make that service agree, and then " + replace
}

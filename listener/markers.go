// Package listener marks the structs whose methods handle messages.
//
// Go methods take no tags, so a blank field carries each method's tags:
//
//	type Billing struct {
//		_ listener.Queue `queue:"billing"`
//		_ listener.Topic[OrderPlaced]
//		_ listener.Command[CalculateTax]
//
//		Log *slog.Logger `inject:""`
//	}
//
//	func (b *Billing) OnOrderPlaced(ctx context.Context, e OrderPlaced) error
//	func (b *Billing) Calculate(ctx context.Context, c CalculateTax) (Tax, error)
//
// Hand the type to a host with [Register] or [Of]. This package checks and runs
// nothing: the host does, and it reports all mistakes together when it is created.
package listener

import "github.com/nijn/nijn/internal/model/routes"

// Queue names the queue for a listener's events. It takes these tags:
//
//	queue        the queue's name
//	concurrency  how many messages are handled at once; 1 for events, 32 for tasks and commands
//	prefetch     how many may be fetched and not yet settled
//	retry        the delay before each retry of an event or task, "1s,10s,1m", or "none"
//	kind         "quorum", "classic" or "stream"
//	retention    how much a stream keeps, such as "30d,20GiB"
//	batch, wait  the most messages for a method that takes a slice, and the longest wait for them
//	partition    the field by whose value messages are kept in order, while others run at once
//	ordered      "true" handles one message at a time, across all instances
//	durable      "false" lets the queue go, with its messages, once nobody reads it
//	ack          "false" acknowledges before handling: no retries, and no parking
//	instance     "true" gives each running instance a queue of its own, for events
//	scope        "message" makes a new listener for each message, for all its handlers
//
// If it names a queue that the listener's tasks or commands use, it gives that
// queue's settings. If it names none, it may carry only scope.
type Queue struct{ _ routes.QueueMarker }

// Topic subscribes the listener's [Queue] to the event E. Its handler is the one
// exported method that takes an E or *E:
//
//	func(ctx context.Context, e E) error
//
// The context and the error may be left out. The tag topic lists patterns, with
// commas, and defaults to E's own topic. The tag method names the handler if
// several methods take an E. Topic[bus.Message] gets messages undecoded. The
// tag exchange names a declared exchange, and defaults to E's own, else the bus's.
//
// Handlers of one message on one queue form a chain if they have the tag step,
// a number from 1. A failure stops the chain, unless onerror is "continue".
//
// The tag inbox:"true" asks the inbox to drop a message that this handler has handled before.
type Topic[E any] struct{ _ routes.TopicMarker[E] }

// Task does the task T. Instances compete, so each task goes to one of them.
// Its handler is the one exported method that takes a T or *T:
//
//	func(ctx context.Context, t T) error
//
// The context and the error may be left out. It takes the tags of [Command], and retry.
type Task[T any] struct{ _ routes.TaskMarker[T] }

// Command answers the command C, whose result is R. Its handler is the one
// exported method that takes a C or *C:
//
//	func(ctx context.Context, c C) (R, error)
//
// The context and the error may be left out, and so may an R that is struct{}.
// The tags queue and name override C's own. It also takes method, inbox, step and
// onerror, as [Topic] does, and concurrency, prefetch, kind, ordered, durable,
// ack and scope, as [Queue] does. In a chain, only the last handler needs an R.
type Command[C any] struct{ _ routes.CommandMarker[C] }

// Sends says that the service publishes or sends the message M. It takes no tag,
// needs no method and changes nothing at run time: it completes the service's
// description, and nijn vet reports one that is missing. A type that has only
// Sends markers is a listener with no queue.
type Sends[M any] struct{ _ routes.SendsMarker[M] }

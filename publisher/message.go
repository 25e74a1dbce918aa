package publisher

import "github.com/nijn/nijn/internal/model/contract"

// DomainEvent, embedded in a struct, makes it an event: it goes to every queue
// that is bound to its topic.
//
//	type OrderPlaced struct {
//		publisher.DomainEvent `topic:"order.placed"`
//		ID                    int64
//	}
//
// An event whose key varies has a RoutingKey() string method instead of the
// topic tag. The tag name:"New,Old" sets the name on the wire, which is
// otherwise the type's own; the first is sent, and all are accepted.
//
// On any of the three embeds, codec:"protobuf" makes the body protobuf; see package bus/protobuf.
type DomainEvent struct{ event }

// DomainTask, embedded in a struct, makes it a task: it goes to one work
// queue, whose consumers compete for it. Its tags are queue and name.
//
//	type ResizeImage struct {
//		publisher.DomainTask `queue:"images"`
//		Path                 string
//	}
type DomainTask struct{ task }

// DomainCommand, embedded in a struct, makes it a command: it goes to one
// queue, and an R or an error comes back. Its tags are queue, name and
// timeout. With expires:"never" it is stored like a task, and runs even if its
// caller has stopped waiting.
//
//	type CalculateTax struct {
//		publisher.DomainCommand[Tax] `queue:"tax" timeout:"2s"`
//		Zip                          string
//	}
type DomainCommand[R any] struct{ contract.CommandEmbed[R] }

// Message is a struct, or a pointer to one, that embeds [DomainEvent] or [DomainTask].
type Message interface{ contract.Publishable }

// Command is a struct, or a pointer to one, that embeds [DomainCommand].
type Command[R any] interface{ contract.Callable[R] }

// Under these names the embeds add no exported field to a user's message.
// DomainCommand has no such name: go/types races on a generic alias, in users' tools too.
type (
	event = contract.EventEmbed
	task  = contract.TaskEmbed
)

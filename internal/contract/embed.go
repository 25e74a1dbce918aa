package contract

import "reflect"

// Kind says how a message travels.
type Kind string

// The kinds of message.
const (
	Event   Kind = "event"
	Task    Kind = "task"
	Command Kind = "command"
)

// Publishable is a message that needs no reply.
type Publishable interface{ publishable() }

// Callable is a message whose reply is an R.
type Callable[R any] interface{ result(R) }

// embed is what a message type gains from the marker that it embeds.
type embed interface {
	embedded() (kind Kind, result reflect.Type)
}

// EventEmbed is the inside of publisher.DomainEvent.
type EventEmbed struct{}

func (EventEmbed) publishable()                   {}
func (EventEmbed) embedded() (Kind, reflect.Type) { return Event, nil }

// TaskEmbed is the inside of publisher.DomainTask.
type TaskEmbed struct{}

func (TaskEmbed) publishable()                   {}
func (TaskEmbed) embedded() (Kind, reflect.Type) { return Task, nil }

// CommandEmbed is the inside of publisher.DomainCommand.
type CommandEmbed[R any] struct{}

func (CommandEmbed[R]) result(R)                       {}
func (CommandEmbed[R]) embedded() (Kind, reflect.Type) { return Command, reflect.TypeFor[R]() }

package contract

import "reflect"

// Kind says how a message travels.
type Kind string

// The kinds of message.
const (
	Event   Kind = "event"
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

// CommandEmbed is the inside of publisher.DomainCommand.
type CommandEmbed[R any] struct{}

func (CommandEmbed[R]) result(R)                       {}
func (CommandEmbed[R]) embedded() (Kind, reflect.Type) { return Command, reflect.TypeFor[R]() }

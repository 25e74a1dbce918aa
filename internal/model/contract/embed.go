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

// embedKinds goes by the names of the types below.
var embedKinds = map[string]Kind{"EventEmbed": Event, "TaskEmbed": Task, "CommandEmbed": Command}

type answered interface{ resultType() reflect.Type }

// EventEmbed is the inside of publisher.DomainEvent.
type EventEmbed struct{}

func (EventEmbed) publishable() {}

// TaskEmbed is the inside of publisher.DomainTask.
type TaskEmbed struct{}

func (TaskEmbed) publishable() {}

// CommandEmbed is the inside of publisher.DomainCommand.
type CommandEmbed[R any] struct{}

func (CommandEmbed[R]) result(R)                 {}
func (CommandEmbed[R]) resultType() reflect.Type { return reflect.TypeFor[R]() }

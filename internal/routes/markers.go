package routes

import (
	"reflect"

	"github.com/nijn/nijn/internal/contract"
)

// role tells the markers apart.
type role string

const (
	queueRole   role = "Queue"
	topicRole   role = "Topic"
	taskRole    role = "Task"
	commandRole role = "Command"
	sendsRole   role = "Sends"
)

// kind is the kind of message that a handler's marker takes.
func (r role) kind() contract.Kind {
	return map[role]contract.Kind{topicRole: contract.Event, taskRole: contract.Task, commandRole: contract.Command}[r]
}

func roleFor(k contract.Kind) role {
	return map[contract.Kind]role{contract.Event: topicRole, contract.Task: taskRole, contract.Command: commandRole}[k]
}

// inside is the one field of each marker. The listener package imports this
// one, so that field is how a marker is recognized here.
type inside interface {
	marks() (r role, message reflect.Type)
}

// QueueMarker is the inside of listener.Queue.
type QueueMarker struct{}

func (QueueMarker) marks() (role, reflect.Type) { return queueRole, nil }

// TopicMarker is the inside of listener.Topic.
type TopicMarker[E any] struct{}

func (TopicMarker[E]) marks() (role, reflect.Type) { return topicRole, reflect.TypeFor[E]() }

// TaskMarker is the inside of listener.Task.
type TaskMarker[T any] struct{}

func (TaskMarker[T]) marks() (role, reflect.Type) { return taskRole, reflect.TypeFor[T]() }

// CommandMarker is the inside of listener.Command.
type CommandMarker[C any] struct{}

func (CommandMarker[C]) marks() (role, reflect.Type) { return commandRole, reflect.TypeFor[C]() }

// SendsMarker is the inside of listener.Sends.
type SendsMarker[M any] struct{}

func (SendsMarker[M]) marks() (role, reflect.Type) { return sendsRole, reflect.TypeFor[M]() }

// marker is one marker field of a listener.
type marker struct {
	role    role
	message reflect.Type // never a pointer
	where   string
	tag     string
}

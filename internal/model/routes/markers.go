package routes

import (
	"reflect"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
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

// roles goes by the names of the types below, each the one field of a marker. The
// listener package imports this one, so that field is how a marker is recognized here.
var roles = map[string]role{
	"QueueMarker": queueRole, "TopicMarker": topicRole, "TaskMarker": taskRole, "CommandMarker": commandRole, "SendsMarker": sendsRole,
}

type inside interface{ marks() reflect.Type }

// QueueMarker is the inside of listener.Queue.
type QueueMarker struct{}

// TopicMarker is the inside of listener.Topic.
type TopicMarker[E any] struct{}

func (TopicMarker[E]) marks() reflect.Type { return reflect.TypeFor[E]() }

// TaskMarker is the inside of listener.Task.
type TaskMarker[T any] struct{}

func (TaskMarker[T]) marks() reflect.Type { return reflect.TypeFor[T]() }

// CommandMarker is the inside of listener.Command.
type CommandMarker[C any] struct{}

func (CommandMarker[C]) marks() reflect.Type { return reflect.TypeFor[C]() }

// SendsMarker is the inside of listener.Sends.
type SendsMarker[M any] struct{}

func (SendsMarker[M]) marks() reflect.Type { return reflect.TypeFor[M]() }

// marker is one marker field of a listener.
type marker struct {
	role    role
	message shape.Type // never a pointer
	where   string
	tag     string
}

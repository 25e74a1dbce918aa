package listener

import (
	"reflect"
	"slices"
	"sync"

	"github.com/nijn/nijn/internal/model/routes"
)

// Definition is a listener type and the way to make one. Get it from [Of] or
// [OfFunc], and pass it to a host builder's AddListeners.
type Definition = routes.Definition

// Of defines a listener that starts as a zero T, after which its fields that
// are tagged inject are filled in. Of[*T] means the same as Of[T].
func Of[T any]() Definition { return routes.Of(reflect.TypeFor[T]()) }

// OfFunc defines the listener that constructor makes. It returns a T or *T, and
// perhaps an error. Its parameters come from fx, as do the fields of T that are
// tagged inject.
func OfFunc(constructor any) Definition { return routes.OfFunc(constructor) }

var registry struct {
	sync.Mutex
	definitions []Definition
}

// Register enrols [Of] T with every host that is built afterwards by
// hostbuilder.UseConventions. Call it from an init function.
func Register[T any]() { enrol(Of[T]()) }

// RegisterFunc is [Register] for [OfFunc].
func RegisterFunc(constructor any) { enrol(OfFunc(constructor)) }

// Registered returns a copy of what has been registered, in order.
func Registered() []Definition {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.definitions)
}

func enrol(d Definition) {
	registry.Lock()
	defer registry.Unlock()
	registry.definitions = append(registry.definitions, d)
}

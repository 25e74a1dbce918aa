package listener

import (
	"reflect"
	"testing"
)

func TestRegisteredIsAnOrderedCopy(t *testing.T) {
	// The registry is shared with whatever else runs in this binary.
	before := registry.definitions
	registry.definitions = nil
	t.Cleanup(func() { registry.definitions = before })

	type first struct{}
	Register[first]()
	RegisterFunc("second")
	clear(Registered())
	if got, want := Registered(), []Definition{Of[first](), OfFunc("second")}; !reflect.DeepEqual(got, want) {
		t.Errorf("Registered() = %v, want %v", got, want)
	}
}

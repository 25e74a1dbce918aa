package envelope

import "reflect"

// Registered returns the registered errors that c lets cross, by name. A sentinel's type is nil.
func (c Codec) Registered() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, e := range registered.snapshot() {
		switch {
		case !c.allows(e.name):
		case e.sentinel != nil:
			types[e.name] = nil
		default:
			types[e.name] = e.typ
		}
	}
	return types
}

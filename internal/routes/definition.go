package routes

import "reflect"

// Definition names a listener type and, perhaps, its constructor. It is
// checked by [Describe], so that all mistakes are reported together.
type Definition struct {
	typ         reflect.Type
	constructor any
	byFunc      bool
}

// Of defines a listener that starts as the zero value of t.
func Of(t reflect.Type) Definition { return Definition{typ: t} }

// OfFunc defines the listener that constructor returns.
func OfFunc(constructor any) Definition { return Definition{constructor: constructor, byFunc: true} }

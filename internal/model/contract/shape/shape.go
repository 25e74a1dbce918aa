// Package shape is the view of a Go type that nijn's checks read, so that each
// rule is written once for the host and for the vet analyzer.
//
// [Of] gives the view of a type at run time. The analyzer has its own, over
// go/types, which services therefore do not link.
package shape

import (
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Type is a Go type. Two from one source are == if they are identical.
// Methods that [reflect.Type] also has mean the same here.
type Type interface {
	Kind() reflect.Kind
	String() string
	Name() string
	PkgPath() string
	Comparable() bool
	Elem() Type
	Key() Type
	NumMethod() int
	Pointer() Type
	Fields() []Field
	// Methods lists the exported methods by name.
	Methods() []Func
	// Signature is that of a function type.
	Signature() Func
	// Argument is the first type argument. It is nil at run time, as reflect cannot tell.
	Argument() Type
	// Runtime is nil in the analyzer.
	Runtime() reflect.Type
}

// Field is a field of a struct.
type Field struct {
	Name      string
	Type      Type
	Tag       reflect.StructTag
	Index     int
	Anonymous bool
}

// IsExported reports whether other packages can see the field.
func (f Field) IsExported() bool {
	first, _ := utf8.DecodeRuneInString(f.Name)
	return unicode.IsUpper(first)
}

// Func is a function, or a method without its receiver.
type Func struct {
	Name     string
	In, Out  []Type
	Variadic bool
}

// Method returns t's exported method of that name.
func Method(t Type, name string) (Func, bool) {
	for _, m := range t.Methods() {
		if m.Name == name {
			return m, true
		}
	}
	return Func{}, false
}

// Is reports whether t is T, which is a declared type or is made of predeclared ones.
func Is[T any](t Type) bool { return alike(t, Of(reflect.TypeFor[T]())) }

// alike compares types that may come from different sources.
func alike(a, b Type) bool { return a.PkgPath() == b.PkgPath() && a.String() == b.String() }

// Implements reports whether t has the methods of I, which are all exported.
func Implements[I any](t Type) bool {
	return !slices.ContainsFunc(Of(reflect.TypeFor[I]()).Methods(), func(want Func) bool {
		m, ok := Method(t, want.Name)
		return !ok || m.Variadic != want.Variadic || !slices.EqualFunc(m.In, want.In, alike) || !slices.EqualFunc(m.Out, want.Out, alike)
	})
}

package contract

import (
	"reflect"
	"strings"

	"github.com/nijn/nijn/internal/model/contract/shape"
)

// Unwrap returns the name and the type argument of t's only field's type, if
// that is declared beside I. It is how nijn's embeds and markers are recognized
// by the packages that they import. A struct that merely embeds one does not pass.
//
// Reflection cannot see a type argument, so at run time ask gets it from the field.
func Unwrap[I any](t shape.Type, ask func(I) reflect.Type) (name string, argument shape.Type) {
	if t.Kind() != reflect.Struct {
		return "", nil
	}
	fields := t.Fields()
	if len(fields) != 1 || fields[0].Type.PkgPath() != reflect.TypeFor[I]().PkgPath() {
		return "", nil
	}
	inside := fields[0].Type
	name, _, _ = strings.Cut(inside.Name(), "[")
	if inside.Runtime() != nil {
		if generic, ok := reflect.TypeAssert[I](reflect.Zero(inside.Runtime())); ok {
			return name, shape.Of(ask(generic))
		}
	}
	return name, inside.Argument()
}

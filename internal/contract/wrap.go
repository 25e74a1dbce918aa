package contract

import "reflect"

// Unwrap returns the zero value of t's only field, if that field is an I that
// is declared beside I. It is how nijn's embeds and markers are recognized by
// the packages that they import. A struct that merely embeds one does not pass.
func Unwrap[I any](t reflect.Type) (inside I, ok bool) {
	if t.Kind() != reflect.Struct || t.NumField() != 1 || t.Field(0).Type.PkgPath() != reflect.TypeFor[I]().PkgPath() {
		return inside, false
	}
	return reflect.TypeAssert[I](reflect.Zero(t.Field(0).Type))
}

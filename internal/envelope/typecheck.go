package envelope

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/nijn/nijn/internal/mistake"
)

const orOmit = `, or tag the field json:"-" to leave it behind`

// checkType lists the parts of an error type that would not survive JSON.
func checkType(t reflect.Type) mistake.List {
	c := typeCheck{root: t, seen: map[reflect.Type]bool{}}
	switch {
	case t.Kind() == reflect.Interface:
		c.fault("", "an interface cannot be registered", "register each concrete error type")
	case t == reflect.TypeFor[*Exception]():
		c.fault("", "the base exception crosses under the name in its Type field", "remove the registration")
	default:
		c.value(t, "")
	}
	return c.found
}

type typeCheck struct {
	root  reflect.Type
	seen  map[reflect.Type]bool // ends the walk of a recursive type
	found mistake.List
}

func (c *typeCheck) fault(field, cause, fix string) {
	where := c.root.String()
	if field != "" {
		where += ", field " + field[1:]
	}
	c.found.Add(mistake.Mistake{Where: where, Cause: cause, Fix: fix})
}

func (c *typeCheck) value(t reflect.Type, field string) {
	writesJSON, writesText := has[json.Marshaler](t), has[encoding.TextMarshaler](t)
	readsJSON, readsText := has[json.Unmarshaler](t), has[encoding.TextUnmarshaler](t)
	if writesJSON || writesText {
		if !readsJSON && !readsText {
			c.fault(field, fmt.Sprintf("%s marshals itself but cannot be read back", t), "add an UnmarshalJSON or UnmarshalText method")
		}
		return
	}
	switch t.Kind() {
	case reflect.Interface:
		if t.NumMethod() > 0 {
			c.fault(field, fmt.Sprintf("the interface %s cannot be rebuilt from JSON", t),
				`use a concrete type, or tag the field json:"-"; a cause crosses if Unwrap returns it`)
		}
	case reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		c.fault(field, fmt.Sprintf("JSON cannot hold a %s", t), "use plain data"+orOmit)
	case reflect.Struct, reflect.Map, reflect.Pointer, reflect.Slice, reflect.Array:
		if !c.seen[t] {
			c.seen[t] = true
			c.parts(t, field)
		}
	}
}

func (c *typeCheck) parts(t reflect.Type, field string) {
	if t.Kind() == reflect.Map && !isKey(t.Key()) {
		c.fault(field, fmt.Sprintf("JSON cannot hold a map key of type %s", t.Key()), "use string or integer keys"+orOmit)
	}
	if t.Kind() != reflect.Struct {
		c.value(t.Elem(), field)
		return
	}
	for f := range t.Fields() {
		switch path := field + "." + f.Name; {
		case f.Name == "_" || f.Tag.Get("json") == "-":
		case f.IsExported(), f.Anonymous && f.Type.Kind() == reflect.Struct:
			c.value(f.Type, path)
		default:
			c.fault(path, "an unexported field does not cross", "export it"+orOmit)
		}
	}
}

func isKey(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.String || zero.CanInt() || zero.CanUint() ||
		t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && has[encoding.TextUnmarshaler](t)
}

// has reports whether a variable of type t has the methods of I.
func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

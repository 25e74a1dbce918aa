package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

var notInKey = regexp.MustCompile(`[^A-Za-z0-9]+`)

// OfJSON describes what encoding/json writes for a t. It is nil for nil.
func OfJSON(t reflect.Type) *Schema {
	if t == nil {
		return nil
	}
	w := walk{open: map[reflect.Type]bool{}, keys: map[reflect.Type]string{}, definitions: map[string]*Schema{}}
	root := *(&Schema{Definitions: w.definitions}).Resolve(w.schema(t))
	if len(w.definitions) > 0 {
		root.Definitions = w.definitions
	}
	return &root
}

type walk struct {
	open        map[reflect.Type]bool
	keys        map[reflect.Type]string // of the types that contain themselves
	definitions map[string]*Schema
}

func (w *walk) schema(t reflect.Type) *Schema {
	if w.open[t] && (t.Name() != "" || t.Kind() == reflect.Struct) && w.keys[t] == "" {
		// The number keeps apart types of one name from different packages.
		name, _, _ := strings.Cut(t.Name(), "[")
		w.keys[t] = fmt.Sprintf("%s%d", notInKey.ReplaceAllString(name, "_"), len(w.keys)+1)
	}
	if w.keys[t] == "" {
		w.open[t] = true
		s := w.shape(t)
		delete(w.open, t)
		if w.keys[t] == "" {
			return s
		}
		// Draft 7 allows nothing beside a reference, so null is allowed here.
		w.definitions[w.keys[t]] = nullable(s)
	}
	return &Schema{Ref: RefPrefix + w.keys[t]}
}

func (w *walk) shape(t reflect.Type) *Schema {
	zero := reflect.Zero(t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return nullable(w.schema(t.Elem()))
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: []string{"string"}, Format: "date-time"}
	case has[json.Marshaler](t):
		return &Schema{}
	case has[encoding.TextMarshaler](t):
		return typed("string")
	case t == reflect.TypeFor[json.Number](), zero.CanFloat():
		return typed("number")
	case kind == reflect.String:
		return typed("string")
	case kind == reflect.Bool:
		return typed("boolean")
	case zero.CanInt(), zero.CanUint():
		return typed("integer")
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !marshalsItself(t.Elem()):
		return &Schema{Type: []string{"string", "null"}, ContentEncoding: "base64"}
	case kind == reflect.Slice:
		return &Schema{Type: []string{"array", "null"}, Items: w.schema(t.Elem())}
	case kind == reflect.Array:
		return &Schema{Type: []string{"array"}, Items: w.schema(t.Elem())}
	case kind == reflect.Map:
		return &Schema{Type: []string{"object", "null"}, Values: w.schema(t.Elem())}
	case kind == reflect.Struct:
		return w.object(t)
	}
	return &Schema{}
}

func (w *walk) object(t reflect.Type) *Schema {
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}}
	for _, f := range jsonFields(t) {
		switch {
		case !f.quoted:
			s.Properties[f.name] = w.schema(f.typ)
		case f.typ.Kind() == reflect.Pointer:
			s.Properties[f.name] = nullable(typed("string"))
		default:
			s.Properties[f.name] = typed("string")
		}
	}
	return s
}

func typed(name string) *Schema { return &Schema{Type: []string{name}} }

func nullable(s *Schema) *Schema {
	if len(s.Type) > 0 && !slices.Contains(s.Type, "null") {
		s.Type = append(s.Type, "null")
	}
	return s
}

func has[I any](t reflect.Type) bool { return reflect.PointerTo(t).Implements(reflect.TypeFor[I]()) }

func marshalsItself(t reflect.Type) bool {
	return has[json.Marshaler](t) || has[encoding.TextMarshaler](t)
}

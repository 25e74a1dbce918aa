package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

var (
	verdicts sync.Map // reflect.Type to bool

	// ownRules are the methods through which a type runs its own code. Such
	// code may have effects, so it must not run again after a failed attempt.
	ownRules = []reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}

	simpleName = regexp.MustCompile(`^[\w$@.-]+$`)
)

// fast reports whether values of type t may go to the fast library. It admits
// only the shapes that the tests compare with encoding/json. None of them can
// hold a cycle or nest without bound.
func fast(t reflect.Type) bool {
	verdict, known := verdicts.Load(t)
	if !known {
		verdict = t != nil && simple(t, nil)
		verdicts.Store(t, verdict)
	}
	ok, _ := verdict.(bool)
	return ok
}

// simple judges t, which lies inside the types in outer.
func simple(t reflect.Type, outer []reflect.Type) bool {
	switch {
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[uuid.UUID]():
		return true
	case t == reflect.TypeFor[json.Number](), slices.Contains(outer, t),
		slices.ContainsFunc(ownRules, reflect.PointerTo(t).Implements):
		return false
	}
	outer = append(outer, t)
	switch t.Kind() {
	case reflect.Bool, reflect.String, reflect.Float64,
		reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Pointer:
		return t.Name() == "" && t.Elem().Kind() != reflect.Pointer && simple(t.Elem(), outer)
	case reflect.Slice:
		// The library keeps the old bytes when a repeated key holds null.
		return t.Elem().Kind() != reflect.Uint8 && simple(t.Elem(), outer)
	case reflect.Map:
		return t.Key() == reflect.TypeFor[string]() && simple(t.Elem(), outer)
	case reflect.Struct:
		return simpleFields(t, outer, map[string]bool{})
	default:
		// This includes float32, which the library rounds twice when it reads.
		return false
	}
}

// simpleFields judges the fields of t, with those of embedded structs. No two
// may share a name in any case, so no rule about which one wins is needed.
func simpleFields(t reflect.Type, outer []reflect.Type, taken map[string]bool) bool {
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		if f.Anonymous {
			if tag != "" || f.Type.Kind() != reflect.Struct || !simple(f.Type, outer) || !simpleFields(f.Type, outer, taken) {
				return false
			}
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		if name == "" {
			name = f.Name
		}
		folded := strings.ToLower(name)
		if taken[folded] || !simpleName.MatchString(name) || options != "" && options != "omitempty" || !simple(f.Type, outer) {
			return false
		}
		taken[folded] = true
	}
	return true
}

package envelope

import (
	"reflect"
	"strings"
)

// ForClass returns the registered error that stands for a class of another
// language: the one with that full name, else the only one with the same short
// name, which is what follows the last '.' or '+'. The name is empty if there
// is none. The type is nil for a sentinel.
//
// It is for wrappers round a bus that translate foreign errors into envelopes.
func ForClass(class string) (name string, t reflect.Type) {
	all := registered.snapshot()
	e := all.named(class)
	if e == nil && class != "" {
		for _, candidate := range all {
			if shortName(candidate.name) != shortName(class) {
				continue
			}
			if e != nil {
				return "", nil
			}
			e = candidate
		}
	}
	switch {
	case e == nil:
		return "", nil
	case e.sentinel != nil:
		return e.name, nil
	}
	return e.name, e.typ
}

func shortName(name string) string { return name[strings.LastIndexAny(name, ".+")+1:] }

package dotnetjson

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
)

var embedFaults sync.Map // from reflect.Type to error

// checkEmbeds returns errUsual, unless t embeds an unexported struct under a
// JSON name. The library would panic when it offers that field to read or write.
func checkEmbeds(t reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return errUsual
	}
	fault, known := embedFaults.Load(t)
	if !known {
		fault = embedFault(t)
		embedFaults.Store(t, fault)
	}
	return fault.(error)
}

func embedFault(t reflect.Type) error {
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		if name, _, _ := strings.Cut(tag, ","); f.Anonymous && !f.IsExported() && name != "" && tag != "-" {
			return fmt.Errorf("%v embeds the unexported %v as %q; export that type, or give the field a name", t, f.Type, name)
		}
	}
	return errUsual
}

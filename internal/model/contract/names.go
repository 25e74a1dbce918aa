package contract

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/nijn/nijn/internal/model/contract/shape"
)

// reflect spells the arguments of a generic type with their import paths, and
// numbers those that are declared in a function.
var (
	importPath = regexp.MustCompile(`[\pL\pN_.~%+/-]*/|·\d+`)
	qualifier  = regexp.MustCompile(`[\pL\pN_.~%+-]+\.`)
)

// ShortName spells t as source code does, such as "shop.Batch[shop.Order]".
func ShortName(t fmt.Stringer) string { return importPath.ReplaceAllString(t.String(), "") }

// BareName spells t with no package at all, such as "Batch[Order]".
func BareName(t fmt.Stringer) string { return qualifier.ReplaceAllString(ShortName(t), "") }

// Signature spells a method, without its receiver.
func Signature(m shape.Func) string {
	var in, out []string
	for _, t := range m.In {
		in = append(in, ShortName(t))
	}
	if m.Variadic {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	for _, t := range m.Out {
		out = append(out, ShortName(t))
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(m.Name + "(" + strings.Join(in, ", ") + ") " + results)
}

// Deref returns what t points to, or t if it is no pointer.
func Deref[T interface {
	Kind() reflect.Kind
	Elem() T
}](t T) T {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

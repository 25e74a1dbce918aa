package contract

import (
	"reflect"
	"regexp"
	"strings"
)

// reflect spells the arguments of a generic type with their import paths, and
// numbers those that are declared in a function.
var (
	importPath = regexp.MustCompile(`[\pL\pN_.~%+/-]*/|·\d+`)
	qualifier  = regexp.MustCompile(`[\pL\pN_.~%+-]+\.`)
)

// ShortName spells t as source code does, such as "shop.Batch[shop.Order]".
func ShortName(t reflect.Type) string { return importPath.ReplaceAllString(t.String(), "") }

// BareName spells t with no package at all, such as "Batch[Order]".
func BareName(t reflect.Type) string { return qualifier.ReplaceAllString(ShortName(t), "") }

// Signature spells a method of a concrete type, without its receiver.
func Signature(m reflect.Method) string {
	var in, out []string
	for i := 1; i < m.Type.NumIn(); i++ {
		in = append(in, ShortName(m.Type.In(i)))
	}
	if m.Type.IsVariadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	for t := range m.Type.Outs() {
		out = append(out, ShortName(t))
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(m.Name + "(" + strings.Join(in, ", ") + ") " + results)
}

// Deref returns what t points to, or t if it is no pointer.
func Deref(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

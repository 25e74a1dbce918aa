package vet

import (
	"fmt"
	"go/types"
	"strconv"
	"strings"
)

// spell writes t as reflect does, since the host's words hold that spelling.
func spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.Obj().Pkg() == nil {
			return t.Obj().Name()
		}
		return t.Obj().Pkg().Name() + "." + t.Obj().Name() + spellArguments(t)
	case *types.Basic:
		return types.Typ[t.Kind()].String() // byte is uint8
	case *types.Pointer:
		return "*" + spell(t.Elem())
	case *types.Slice:
		return "[]" + spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), spell(t.Elem()))
	case *types.Map:
		return "map[" + spell(t.Key()) + "]" + spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + spell(t.Elem())
	case *types.Signature:
		return "func" + spellSignature(t)
	case *types.Struct:
		return spellStruct(t)
	case *types.Interface:
		var methods []string
		for m := range t.Methods() {
			methods = append(methods, m.Name()+spellSignature(m.Signature()))
		}
		return braces("interface", methods)
	default:
		return t.String()
	}
}

func spellArguments(t *types.Named) string {
	var list []string
	for argument := range t.TypeArgs().Types() {
		list = append(list, spell(argument))
	}
	if list == nil {
		return ""
	}
	return "[" + strings.Join(list, ",") + "]"
}

func spellStruct(t *types.Struct) string {
	var fields []string
	for i := range t.NumFields() {
		text := spell(t.Field(i).Type())
		if !t.Field(i).Embedded() {
			text = t.Field(i).Name() + " " + text
		}
		if t.Tag(i) != "" {
			text += " " + strconv.Quote(t.Tag(i))
		}
		fields = append(fields, text)
	}
	return braces("struct", fields)
}

func braces(keyword string, items []string) string {
	if items == nil {
		return keyword + " {}"
	}
	return keyword + " { " + strings.Join(items, "; ") + " }"
}

func spellSignature(s *types.Signature) string {
	in, out := spellEach(s.Params()), spellEach(s.Results())
	if s.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(in, ", ") + ") " + results)
}

func spellEach(list *types.Tuple) (names []string) {
	for v := range list.Variables() {
		names = append(names, spell(v.Type()))
	}
	return names
}

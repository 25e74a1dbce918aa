package schema

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// usableName matches the names that encoding/json takes from a tag.
var usableName = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)

type field struct {
	name           string
	typ            reflect.Type
	tagged, quoted bool
}

// Members returns the names that encoding/json writes for a struct, or a pointer to one. Other types have none.
func Members(t reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct {
		for _, f := range jsonFields(t) {
			names = append(names, f.name)
		}
	}
	return names
}

// jsonFields returns the members that encoding/json writes for a struct. Of
// those with one name the least deeply embedded wins, then the tagged one; a tie hides them all.
func jsonFields(t reflect.Type) []field {
	var fields []field
	taken, visited := map[string]bool{}, map[reflect.Type]bool{}
	for level := []reflect.Type{t}; len(level) > 0; {
		var found []field
		var next []reflect.Type
		for _, s := range level {
			own, embedded := ownFields(s)
			found = append(found, own...)
			if !visited[s] {
				next = append(next, embedded...)
			}
			visited[s] = true
		}
		rivals := map[string][]field{}
		for _, f := range found {
			rivals[f.name] = append(rivals[f.name], f)
		}
		for _, f := range found {
			best := rivals[f.name]
			if tagged := slices.DeleteFunc(slices.Clone(best), func(o field) bool { return !o.tagged }); len(tagged) > 0 {
				best = tagged
			}
			if !taken[f.name] && len(best) == 1 {
				fields = append(fields, best[0])
			}
			taken[f.name] = true
		}
		level = next
	}
	return fields
}

func ownFields(t reflect.Type) (own []field, embedded []reflect.Type) {
	for f := range t.Fields() {
		tag, inner := f.Tag.Get("json"), f.Type
		if inner.Kind() == reflect.Pointer && inner.Name() == "" {
			inner = inner.Elem()
		}
		embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !f.IsExported() && !embedsStruct {
			continue
		}
		options := strings.Split(tag, ",")
		name := usableName.FindString(options[0])
		if embedsStruct && name == "" {
			embedded = append(embedded, inner)
			continue
		}
		zero := reflect.Zero(inner)
		scalar := inner.Kind() == reflect.Bool || inner.Kind() == reflect.String || zero.CanInt() || zero.CanUint() || zero.CanFloat()
		quoted := scalar && !marshalsItself(inner) && slices.Contains(options[1:], "string")
		own = append(own, field{name: cmp.Or(name, f.Name), typ: f.Type, tagged: name != "", quoted: quoted})
	}
	return own, embedded
}

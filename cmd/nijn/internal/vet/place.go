package vet

import (
	"cmp"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
)

// report puts each of a type's mistakes at the line that its Where names.
func (c *check) report(u use, found mistake.List) {
	for _, m := range found {
		owner, part, _ := strings.Cut(m.Where, ", ")
		// A listener's name has semicolons for commas.
		own := strings.ReplaceAll(owner, ";", ",") == contract.ShortName(u.typ)
		if !own && len(c.reported[m]) > 0 {
			continue // it is a message's mistake, and is reported at the message
		}
		pos := c.field(u.typ, func(f shape.Field) bool { return marks(f, owner) })
		if own {
			pos = c.part(u.typ, part, m.Have)
		}
		if named, ok := source(u.typ).(*types.Named); ok {
			pos = cmp.Or(pos, c.local(named.Obj()))
		}
		if pos = cmp.Or(pos, u.pos); !slices.Contains(c.reported[m], pos) {
			c.reported[m] = append(c.reported[m], pos)
			c.Report(analysis.Diagnostic{Pos: pos, Message: m.String()})
		}
	}
}

// part finds a field or method of t. The tag tells fields of one type apart.
func (c *check) part(t shape.Type, part, have string) token.Pos {
	if part == "" {
		return token.NoPos
	}
	method, _, _ := types.LookupFieldOrMethod(source(t), true, c.Pkg, part)
	return cmp.Or(
		c.field(t, func(f shape.Field) bool { return goesBy(f, part) && tags.Quote(string(f.Tag)) == have }),
		c.field(t, func(f shape.Field) bool { return goesBy(f, part) }),
		c.local(method),
	)
}

func goesBy(f shape.Field, part string) bool {
	plain := strings.NewReplacer("*", "").Replace
	name, typ := plain(part), plain(contract.ShortName(f.Type))
	switch {
	case contract.Deref(f.Type).PkgPath() == listenerPath && name == "listener."+plain(contract.BareName(f.Type)):
		return true
	case strings.HasPrefix(part, "result "):
		return isEmbed(f)
	}
	return name == f.Name || strings.HasPrefix(name, f.Name+".") || f.Anonymous && name == typ || name == "_ "+typ
}

// marks reports whether f is a marker for the message of that name.
func marks(f shape.Field, message string) bool {
	argument := contract.Deref(f.Type).Argument()
	return argument != nil && contract.ShortName(contract.Deref(argument)) == message
}

// field finds the first field that fits, in t or in what t embeds. For one in
// another package, it gives the field that embeds it.
func (c *check) field(t shape.Type, fits func(shape.Field) bool) token.Pos {
	pos, _ := c.search(t, fits, nil)
	return pos
}

func (c *check) search(t shape.Type, fits func(shape.Field) bool, outer []shape.Type) (pos token.Pos, found bool) {
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return token.NoPos, false
	}
	for _, f := range t.Fields() {
		if found = fits(f); !found && f.Anonymous {
			pos, found = c.search(contract.Deref(f.Type), fits, append(outer, t))
		}
		if found {
			return cmp.Or(pos, c.local(source(t).Underlying().(*types.Struct).Field(f.Index))), true
		}
	}
	return token.NoPos, false
}

// local returns obj's position, if it is in the package under analysis.
func (c *check) local(obj types.Object) token.Pos {
	if obj == nil || obj.Pkg() != c.Pkg {
		return token.NoPos
	}
	return obj.Pos()
}

package vet

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/nijn/nijn/internal/model/contract/shape"
)

// universe hands out one view for identical types, so that == works on them.
type universe struct{ views typeutil.Map }

func (u *universe) of(t types.Type) shape.Type {
	view, ok := u.views.At(t).(*static)
	if !ok {
		view = &static{u, types.Unalias(t)}
		u.views.Set(t, view)
	}
	return view
}

// static is a [shape.Type] from the type checker.
type static struct {
	*universe
	typ types.Type
}

func source(t shape.Type) types.Type { return t.(*static).typ }

var basicKinds = map[types.BasicKind]reflect.Kind{
	types.Bool: reflect.Bool, types.String: reflect.String, types.UnsafePointer: reflect.UnsafePointer,
	types.Int: reflect.Int, types.Int8: reflect.Int8, types.Int16: reflect.Int16, types.Int32: reflect.Int32, types.Int64: reflect.Int64,
	types.Uint: reflect.Uint, types.Uint8: reflect.Uint8, types.Uint16: reflect.Uint16, types.Uint32: reflect.Uint32, types.Uint64: reflect.Uint64,
	types.Uintptr: reflect.Uintptr, types.Float32: reflect.Float32, types.Float64: reflect.Float64,
	types.Complex64: reflect.Complex64, types.Complex128: reflect.Complex128,
}

func (t *static) Kind() reflect.Kind {
	switch u := t.typ.Underlying().(type) {
	case *types.Basic:
		return basicKinds[u.Kind()]
	case *types.Struct:
		return reflect.Struct
	case *types.Pointer:
		return reflect.Pointer
	case *types.Slice:
		return reflect.Slice
	case *types.Array:
		return reflect.Array
	case *types.Map:
		return reflect.Map
	case *types.Chan:
		return reflect.Chan
	case *types.Signature:
		return reflect.Func
	case *types.Interface:
		return reflect.Interface
	}
	return reflect.Invalid
}

func (t *static) String() string        { return spell(t.typ) }
func (t *static) Comparable() bool      { return types.Comparable(t.typ) }
func (t *static) NumMethod() int        { return types.NewMethodSet(t.typ).Len() }
func (t *static) Pointer() shape.Type   { return t.of(types.NewPointer(t.typ)) }
func (t *static) Key() shape.Type       { return t.of(t.typ.Underlying().(*types.Map).Key()) }
func (t *static) Signature() shape.Func { return t.function("", t.typ) }
func (t *static) Runtime() reflect.Type { return nil }

func (t *static) Elem() shape.Type {
	return t.of(t.typ.Underlying().(interface{ Elem() types.Type }).Elem())
}

func (t *static) Name() string {
	switch u := t.typ.(type) {
	case *types.Named:
		return u.Obj().Name() + spellArguments(u)
	case *types.Basic:
		return types.Typ[u.Kind()].Name()
	}
	return ""
}

func (t *static) PkgPath() string {
	if named, ok := t.typ.(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path()
	}
	return ""
}

func (t *static) Argument() shape.Type {
	if named, ok := t.typ.(*types.Named); ok && named.TypeArgs().Len() > 0 {
		return t.of(named.TypeArgs().At(0))
	}
	return nil
}

func (t *static) Fields() (fields []shape.Field) {
	s := t.typ.Underlying().(*types.Struct)
	for i := range s.NumFields() {
		f := s.Field(i)
		fields = append(fields, shape.Field{Name: f.Name(), Type: t.of(f.Type()), Tag: reflect.StructTag(s.Tag(i)), Index: i, Anonymous: f.Embedded()})
	}
	return fields
}

func (t *static) Methods() (methods []shape.Func) {
	for m := range types.NewMethodSet(t.typ).Methods() {
		if m.Obj().Exported() {
			methods = append(methods, t.function(m.Obj().Name(), m.Type()))
		}
	}
	slices.SortFunc(methods, func(a, b shape.Func) int { return strings.Compare(a.Name, b.Name) })
	return methods
}

func (u *universe) function(name string, t types.Type) shape.Func {
	s := t.Underlying().(*types.Signature)
	f := shape.Func{Name: name, Variadic: s.Variadic()}
	for v := range s.Params().Variables() {
		f.In = append(f.In, u.of(v.Type()))
	}
	for v := range s.Results().Variables() {
		f.Out = append(f.Out, u.of(v.Type()))
	}
	return f
}

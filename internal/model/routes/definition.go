package routes

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

// Definition names a listener type and, perhaps, its constructor. It is
// checked by [Describe], so that all mistakes are reported together.
type Definition struct {
	typ         reflect.Type
	constructor any
}

// Of defines a listener that starts as the zero value of t.
func Of(t reflect.Type) Definition { return Definition{typ: t} }

// OfFunc defines the listener that constructor returns.
func OfFunc(constructor any) Definition { return Definition{constructor: constructor} }

// resolve returns the listener, without its name, or nil if its type is unclear.
func (d Definition) resolve() (*Listener, mistake.List) {
	if d.typ != nil {
		return resolveType(shape.Of(d.typ))
	}
	fn := reflect.ValueOf(d.constructor)
	l, found := resolveConstructor(shape.Of(reflect.TypeOf(d.constructor)), fn.Kind() == reflect.Func && fn.IsNil())
	if len(found) == 0 {
		l.Constructor, l.constructed = fn, true
	}
	return l, found
}

func newListener(t shape.Type) *Listener { return &Listener{Type: t.Runtime(), shape: t} }

func resolveType(t shape.Type) (*Listener, mistake.List) {
	if inner := contract.Deref(t); inner.Kind() == reflect.Struct {
		return newListener(inner), nil
	}
	return nil, mistake.List{{
		Where: contract.ShortName(t),
		Cause: "a listener has to be a struct",
		Fix:   "name the struct type that holds the markers",
	}}
}

func resolveConstructor(t shape.Type, isNil bool) (*Listener, mistake.List) {
	const wanted = "pass a function that returns T, *T, (T, error) or (*T, error), where T is the listener's struct"
	if t == nil {
		return nil, mistake.List{{Where: "listener constructor", Cause: "it is nil", Fix: wanted}}
	}
	refuse := func(cause, fix string) mistake.List {
		return mistake.List{{Where: "listener constructor " + contract.ShortName(t), Cause: cause, Fix: fix}}
	}
	if t.Kind() != reflect.Func {
		return nil, refuse("it is not a function", wanted)
	}
	fn := t.Signature()
	if len(fn.Out) == 0 || contract.Deref(fn.Out[0]).Kind() != reflect.Struct {
		return nil, refuse("it does not return a struct", wanted)
	}
	l := newListener(contract.Deref(fn.Out[0]))
	switch {
	case isNil:
		return l, refuse("it is nil", wanted)
	case len(fn.Out) > 2 || len(fn.Out) == 2 && !shape.Is[error](fn.Out[1]):
		return l, refuse("only an error may follow the listener among its results", wanted)
	case fn.Variadic:
		return l, refuse("it is variadic", "wrap it in a function that takes only the dependencies")
	}
	return l, nil
}

// gather resolves the definitions to one named listener for each type.
func gather(defs []Definition, found *mistake.List) []*Listener {
	var listeners []*Listener
	byType := map[reflect.Type]*Listener{}
	faulty := map[reflect.Type]bool{}
	for _, d := range defs {
		l, wrong := d.resolve()
		found.Add(wrong...)
		if l == nil {
			continue
		}
		faulty[l.Type] = faulty[l.Type] || len(wrong) > 0
		first, again := byType[l.Type]
		if !again {
			byType[l.Type] = l
			listeners = append(listeners, l)
			continue
		}
		// Comparing the Values tells two closures of one function literal
		// apart. Their code pointers are equal.
		if first.Constructor != l.Constructor && !faulty[l.Type] {
			found.Add(mistake.Mistake{
				Where: contract.ShortName(l.Type),
				Cause: "the listener is defined twice, and not with the same constructor",
				Fix:   "keep one Register, RegisterFunc, Of or OfFunc for it; to swap a dependency, use fx.Replace or fx.Decorate",
			})
		}
	}
	name(listeners)
	return listeners
}

// name gives each listener the shortest name that no other has.
func name(listeners []*Listener) {
	uses := map[string]int{}
	for _, l := range listeners {
		l.Name = strings.ReplaceAll(contract.ShortName(l.shape), ",", ";")
		uses[l.Name]++
	}
	taken := map[string]int{}
	for _, l := range listeners {
		if uses[l.Name] > 1 {
			_, bare, _ := strings.Cut(l.Name, ".")
			l.Name = l.Type.PkgPath() + "." + bare
		}
		// Types that are declared in functions can share even that.
		if taken[l.Name]++; taken[l.Name] > 1 {
			l.Name += fmt.Sprintf("#%d", taken[l.Name])
		}
	}
}

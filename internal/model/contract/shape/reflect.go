package shape

import "reflect"

// Of returns the view of t, or nil for nil.
func Of(t reflect.Type) Type {
	if t == nil {
		return nil
	}
	return reflected{t}
}

type reflected struct{ reflect.Type }

func (t reflected) Elem() Type            { return Of(t.Type.Elem()) }
func (t reflected) Key() Type             { return Of(t.Type.Key()) }
func (t reflected) Pointer() Type         { return Of(reflect.PointerTo(t.Type)) }
func (t reflected) Signature() Func       { return funcOf("", t.Type) }
func (t reflected) Argument() Type        { return nil }
func (t reflected) Runtime() reflect.Type { return t.Type }

func (t reflected) Fields() (fields []Field) {
	for f := range t.Type.Fields() {
		fields = append(fields, Field{f.Name, Of(f.Type), f.Tag, f.Index[0], f.Anonymous})
	}
	return fields
}

func (t reflected) Methods() (methods []Func) {
	for m := range t.Type.Methods() {
		f := funcOf(m.Name, m.Type)
		if t.Kind() != reflect.Interface {
			f.In = f.In[1:] // the receiver
		}
		if m.IsExported() {
			methods = append(methods, f)
		}
	}
	return methods
}

func funcOf(name string, t reflect.Type) Func {
	f := Func{Name: name, Variadic: t.IsVariadic()}
	for in := range t.Ins() {
		f.In = append(f.In, Of(in))
	}
	for out := range t.Outs() {
		f.Out = append(f.Out, Of(out))
	}
	return f
}

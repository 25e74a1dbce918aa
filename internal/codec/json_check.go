package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

func hasOwnEncoding(t shape.Type) bool {
	p := t.Pointer()
	return shape.Implements[json.Marshaler](p) || shape.Implements[json.Unmarshaler](p) ||
		shape.Implements[encoding.TextMarshaler](p) || shape.Implements[encoding.TextUnmarshaler](p)
}

// checkJSON finds the parts of a message and its result that encoding/json cannot write and read back.
func checkJSON(r *contract.Reading) mistake.List {
	c, where := jsonCheck{seen: map[shape.Type]bool{}}, contract.ShortName(r.Shape)
	c.walk(r.Shape, where, ", ")
	if r.ResultShape != nil {
		clear(c.seen)
		c.walk(r.ResultShape, where+", result "+contract.ShortName(r.ResultShape), ", ")
	}
	return c.found
}

type jsonCheck struct {
	seen  map[shape.Type]bool
	found mistake.List
}

// walk puts joint between where and the name of a field.
func (c *jsonCheck) walk(t shape.Type, where, joint string) {
	if c.seen[t] || hasOwnEncoding(t) {
		return
	}
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		c.refuse(where, "JSON cannot carry a %s", t)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			c.refuse(where, "JSON cannot be read back into the interface %s", t)
		}
	case reflect.Map:
		if !isJSONKey(t.Key()) {
			c.refuse(where, "JSON cannot carry a map with keys of type %s", t.Key())
		}
		fallthrough
	case reflect.Pointer, reflect.Slice, reflect.Array:
		c.seen[t] = t.Name() != "" // only a named type can contain itself
		c.walk(t.Elem(), where, joint)
	case reflect.Struct:
		c.seen[t] = true
		for _, f := range t.Fields() {
			promotes := f.Anonymous && contract.Deref(f.Type).Kind() == reflect.Struct
			if f.Tag.Get("protobuf_oneof") != "" {
				c.found.Add(mistake.Mistake{
					Where: where + joint + f.Name, Cause: "JSON cannot be read back into a protobuf oneof",
					Fix: `tag the message's embed with codec:"protobuf"`,
				})
			} else if (f.IsExported() || promotes) && f.Tag.Get("json") != "-" {
				c.walk(f.Type, where+joint+f.Name, ".")
			}
		}
	}
}

func (c *jsonCheck) refuse(where, format string, t shape.Type) {
	c.found.Add(mistake.Mistake{
		Where: where,
		Cause: fmt.Sprintf(format, contract.ShortName(t)),
		Fix:   `use a type that holds plain data, or keep the field off the wire with json:"-"`,
	})
}

func isJSONKey(t shape.Type) bool {
	integer := t.Kind() >= reflect.Int && t.Kind() <= reflect.Uintptr
	return t.Kind() == reflect.String || integer || shape.Implements[encoding.TextMarshaler](t)
}

package protobuf

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/nijn/nijn/internal/codec/schema"
)

// schemaOf describes a generated type's JSON, with the number and type of each field.
// A message within it is defined once, under its full name.
func schemaOf(generated reflect.Type) *schema.Schema {
	defined := definitions{}
	root := defined.message(descriptorOf(generated))
	if len(defined) > 0 {
		root.Definitions = defined
	}
	return root
}

type definitions map[string]*schema.Schema

func (defined definitions) message(d protoreflect.MessageDescriptor) *schema.Schema {
	switch {
	case d.FullName() == "google.protobuf.Timestamp":
		return &schema.Schema{Type: []string{"string"}, Format: "date-time"}
	case hasOwnJSON(d):
		return &schema.Schema{}
	}
	s := &schema.Schema{Type: []string{"object"}, Properties: map[string]*schema.Schema{}, Fields: map[string]schema.Field{}}
	for _, f := range fieldsOf(d) {
		s.Properties[f.JSONName()] = defined.field(f)
		s.Fields[f.JSONName()] = schema.Field{Number: int(f.Number()), Type: typeName(f)}
	}
	return s
}

func (defined definitions) field(f protoreflect.FieldDescriptor) *schema.Schema {
	switch {
	case f.IsMap():
		return &schema.Schema{Type: []string{"object"}, Values: defined.value(f.MapValue())}
	case f.IsList():
		return &schema.Schema{Type: []string{"array"}, Items: defined.value(f)}
	}
	return defined.value(f)
}

func (defined definitions) value(f protoreflect.FieldDescriptor) *schema.Schema {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return defined.reference(f.Message())
	case protoreflect.EnumKind:
		return &schema.Schema{} // a name or a number
	case protoreflect.BoolKind:
		return &schema.Schema{Type: []string{"boolean"}}
	case protoreflect.StringKind:
		return &schema.Schema{Type: []string{"string"}}
	case protoreflect.BytesKind:
		return &schema.Schema{Type: []string{"string"}, ContentEncoding: "base64"}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return &schema.Schema{Type: []string{"number"}}
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return &schema.Schema{Type: []string{"string"}, Format: schema.Int64}
	}
	return &schema.Schema{Type: []string{"integer"}}
}

func (defined definitions) reference(d protoreflect.MessageDescriptor) *schema.Schema {
	if hasOwnJSON(d) {
		return defined.message(d)
	}
	name := string(d.FullName())
	if _, begun := defined[name]; !begun {
		defined[name] = nil // it may contain itself
		defined[name] = defined.message(d)
	}
	return &schema.Schema{Ref: schema.RefPrefix + name}
}

// typeName spells a field's type for [schema.Field].
func typeName(f protoreflect.FieldDescriptor) string {
	name := f.Kind().String()
	if d := f.Message(); d != nil && hasOwnJSON(d) {
		name = string(d.FullName())
	}
	switch {
	case f.IsMap():
		return fmt.Sprintf("map<%s, %s>", typeName(f.MapKey()), typeName(f.MapValue()))
	case f.IsList():
		return "repeated " + name
	}
	return name
}

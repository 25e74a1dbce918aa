package protobuf

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// jsonMapping is protobuf's own JSON, for senders that do not write the binary form.
type jsonMapping struct{}

func (jsonMapping) Marshal(v any) ([]byte, error) { return protojson.Marshal(v.(proto.Message)) }

// Unmarshal passes over members that the type lacks, since a sender may be newer.
func (jsonMapping) Unmarshal(body []byte, v any) error {
	m := v.(proto.Message)
	if protojson.Unmarshal(body, m) == nil {
		return nil
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, m); err != nil {
		return err
	}
	// That option also leaves a zero for a misspelt field, and for an enum's unknown name.
	var tree any
	_ = json.Unmarshal(body, &tree) // it is JSON; a number that is too large for a float is only left out
	return checkNames(m.ProtoReflect().Descriptor(), tree)
}

func checkNames(d protoreflect.MessageDescriptor, message any) error {
	object, _ := message.(map[string]any)
	if hasOwnJSON(d) {
		return nil
	}
	unknown := map[string]string{}
	for name := range object {
		if d.Fields().ByJSONName(name) == nil && d.Fields().ByTextName(name) == nil {
			unknown[fold(name)] = name
		}
	}
	for _, f := range fieldsOf(d) {
		if name := cmp.Or(unknown[fold(f.JSONName())], unknown[fold(f.TextName())]); name != "" {
			return fmt.Errorf("the member %.40q differs from the field %s only in case or underscores; have the sender call it %q",
				name, f.FullName(), f.JSONName())
		}
		member, ok := object[f.JSONName()]
		if !ok {
			member = object[f.TextName()]
		}
		values, of := []any{member}, f
		if list, ok := member.([]any); ok && f.IsList() {
			values = list
		} else if entries, ok := member.(map[string]any); ok && f.IsMap() {
			values, of = slices.Collect(maps.Values(entries)), f.MapValue()
		}
		for _, value := range values {
			name, isText := value.(string)
			if e := of.Enum(); e != nil && isText && e.Values().ByName(protoreflect.Name(name)) == nil {
				return fmt.Errorf("%s is %.40q, which the enum %s lacks; use the sender's .proto file", f.FullName(), name, e.FullName())
			}
			if of.Message() != nil && value != nil {
				if err := checkNames(of.Message(), value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// hasOwnJSON reports whether d is a well-known type, such as Timestamp, whose JSON is not an object of its fields.
func hasOwnJSON(d protoreflect.MessageDescriptor) bool {
	file, wellKnown := strings.CutPrefix(d.ParentFile().Path(), "google/protobuf/")
	return wellKnown && slices.Contains([]string{
		"any.proto", "duration.proto", "field_mask.proto", "struct.proto", "timestamp.proto", "wrappers.proto",
	}, file)
}

func members(generated reflect.Type) (names []string) {
	d := descriptorOf(generated)
	if hasOwnJSON(d) {
		return nil
	}
	for _, f := range fieldsOf(d) {
		names = append(names, f.JSONName(), f.TextName())
	}
	return slices.Compact(names)
}

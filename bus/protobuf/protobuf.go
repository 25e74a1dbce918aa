// Package protobuf links the codec for messages that are tagged codec:"protobuf".
//
// A generated type takes no embed, so a struct of two lines holds both:
//
//	import _ "github.com/nijn/nijn/bus/protobuf"
//
//	type OrderPlaced struct {
//		publisher.DomainEvent `topic:"order.placed" codec:"protobuf"`
//		*shoppb.Order
//	}
//
// The body is the generated message and nothing else. A command's result is a
// pointer to a generated type, or struct{}. The package has nothing to call.
package protobuf

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/nijn/nijn/internal/codec"
)

func init() {
	codec.LinkProtobuf(codec.Protobuf{Binary: binary{}, JSON: jsonMapping{}, Members: members, UnknownOnly: unknownOnly, Schema: schemaOf})
}

type binary struct{}

func (binary) Marshal(v any) ([]byte, error)      { return proto.Marshal(v.(proto.Message)) }
func (binary) Unmarshal(body []byte, v any) error { return proto.Unmarshal(body, v.(proto.Message)) }

func descriptorOf(generated reflect.Type) protoreflect.MessageDescriptor {
	return reflect.Zero(generated).Interface().(proto.Message).ProtoReflect().Descriptor()
}

func fieldsOf(d protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	fields := make([]protoreflect.FieldDescriptor, d.Fields().Len())
	for i := range fields {
		fields[i] = d.Fields().Get(i)
	}
	return fields
}

// maxListed bounds the sender's field numbers in a cause.
const maxListed = 16

func unknownOnly(data []byte, v any) (sent, known []string) {
	m := v.(proto.Message).ProtoReflect()
	unknown := m.GetUnknown()
	if len(data) == 0 || len(unknown) < len(data) || m.Descriptor().Fields().Len() == 0 {
		return nil, nil
	}
	for len(unknown) > 0 && len(sent) < maxListed {
		number, _, size := protowire.ConsumeField(unknown) // the library has read it already
		if text := strconv.Itoa(int(number)); !slices.Contains(sent, text) {
			sent = append(sent, text)
		}
		unknown = unknown[size:]
	}
	for _, f := range fieldsOf(m.Descriptor()) {
		known = append(known, fmt.Sprintf("%s %s = %d", typeName(f), f.Name(), f.Number()))
	}
	return sent, known
}

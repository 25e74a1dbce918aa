package codec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/schema"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/contract/shape"
)

// Protobuf is all that needs the protobuf library, which this package does not
// link. Every value and type that it is given is a pointer to a generated struct.
type Protobuf struct {
	Binary, JSON bus.Codec
	// Members lists the names that JSON can fill.
	Members func(reflect.Type) []string
	// UnknownOnly returns the field numbers in data and those of v, which was
	// read from it, if they have none in common. Otherwise both are nil.
	UnknownOnly func(data []byte, v any) (sent, known []string)
	Schema      func(reflect.Type) *schema.Schema
}

type linkedProtobuf struct {
	Protobuf
	binary, json *Codec
}

// protobuf is nil unless the program imports bus/protobuf.
var protobuf *linkedProtobuf

// LinkProtobuf is for the init function of package bus/protobuf.
func LinkProtobuf(p Protobuf) {
	protobuf = &linkedProtobuf{p, newCodec(p.Binary, ContentTypeProtobuf), newCodec(p.JSON, ContentTypeJSON)}
}

// isGenerated reports whether t points to a struct that protoc-gen-go has written.
func isGenerated(t shape.Type) bool {
	if t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct {
		return false
	}
	m, ok := shape.Method(t, "ProtoReflect")
	promoted := slices.ContainsFunc(t.Elem().Fields(), func(f shape.Field) bool { return f.Anonymous })
	return ok && !promoted && len(m.Out) == 1 && m.Out[0].PkgPath() == "google.golang.org/protobuf/reflect/protoreflect"
}

// dataFields are a message's fields, but for its embed and those that are kept off the wire.
func dataFields(message shape.Type) []shape.Field {
	return slices.DeleteFunc(message.Fields(), func(f shape.Field) bool {
		return !f.IsExported() && !f.Anonymous || f.Tag.Get("json") == "-" || f.Anonymous && contract.IsEmbed(f.Type)
	})
}

func checkProtobuf(r *contract.Reading) (found mistake.List) {
	where := contract.ShortName(r.Shape)
	if fields := dataFields(r.Shape); len(fields) != 1 || !fields[0].IsExported() || !isGenerated(fields[0].Type) {
		found.Add(mistake.Mistake{
			Where: where, Cause: "a protobuf body is one generated message, so the struct needs exactly one field beside its embed",
			Fix: "give it a pointer to the generated type, such as *shoppb.Order, and move other fields into the .proto file",
		})
	}
	if result := r.ResultShape; result != nil && !isGenerated(result) && !shape.Is[struct{}](result) {
		found.Add(mistake.Mistake{
			Where: where, Cause: fmt.Sprintf("protobuf cannot carry its result, a %s", contract.ShortName(result)),
			Fix: "make the result a pointer to a generated type, or struct{}",
		})
	}
	// The analyzer cannot tell what the program will link.
	if r.Go != nil && protobuf == nil {
		found.Add(mistake.Mistake{
			Where: where, Cause: `it is tagged codec:"protobuf", but the program does not link that codec`,
			Fix: `add import _ "github.com/nijn/nijn/bus/protobuf" to the package that declares it`,
		})
	}
	return found
}

// ProtobufKeys returns the index of the generated message in a message struct, and
// the names of its fields that can be a partition key. Each has a getter, which
// also serves for a member of a oneof. The index is nil if there is no such message.
func ProtobufKeys(message reflect.Type) (holder []int, names []string) {
	fields := dataFields(shape.Of(message))
	if len(fields) != 1 || !isGenerated(fields[0].Type) {
		return nil, nil
	}
	for _, m := range fields[0].Type.Methods() {
		if name, isGetter := strings.CutPrefix(m.Name, "Get"); isGetter && len(m.In) == 0 && len(m.Out) == 1 && isScalar(m.Out[0]) {
			names = append(names, name)
		}
	}
	return []int{fields[0].Index}, names
}

func isScalar(t shape.Type) bool {
	return t.Kind() <= reflect.Float64 || t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

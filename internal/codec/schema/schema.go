// Package schema describes what a body holds, as JSON Schema.
//
// Start with [OfJSON]. It describes types and checks no value.
package schema

// RefPrefix comes before a definition's key in [Schema.Ref].
const RefPrefix = "#/definitions/"

// Int64 is the Format of an integer that protobuf's JSON writes as a string, and also reads as a number.
const Int64 = "int64"

// Schema is the part of JSON Schema (draft 7) that Go types need. The empty one allows any value.
type Schema struct {
	// Ref is "#/definitions/" and a key in the Definitions of the outermost schema.
	Ref string `json:"$ref,omitempty"`
	// Type is one JSON type, followed by "null" if the value may be nil.
	Type            []string           `json:"type,omitempty"`
	Format          string             `json:"format,omitempty"`
	ContentEncoding string             `json:"contentEncoding,omitempty"`
	Properties      map[string]*Schema `json:"properties,omitempty"`
	Items           *Schema            `json:"items,omitempty"`
	Values          *Schema            `json:"additionalProperties,omitempty"` // of a map
	// Definitions holds the types that contain themselves.
	Definitions map[string]*Schema `json:"definitions,omitempty"`
	// Fields says, for each property of a protobuf message, what it is in the binary form.
	Fields map[string]Field `json:"x-protobuf,omitempty"`
}

// Field is a field of a protobuf message.
type Field struct {
	Number int `json:"number"`
	// Type is as in a .proto file, such as "repeated int64", but with "message" and "enum" for those of the user's own.
	Type string `json:"type"`
}

// Resolve follows the reference in part, which is inside s. It never returns nil.
func (s *Schema) Resolve(part *Schema) *Schema {
	if part != nil && len(part.Ref) > len(RefPrefix) {
		part = s.Definitions[part.Ref[len(RefPrefix):]]
	}
	if part == nil {
		return &Schema{}
	}
	return part
}

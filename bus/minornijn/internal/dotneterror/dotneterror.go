// Package dotneterror translates between nijn's error envelopes and .NET
// exceptions as Minor.Nijn serializes them.
package dotneterror

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/nijn/nijn/bus"
)

const (
	suffix = "Exception"
	// envelopeKey holds the whole envelope, for Go callers. It does so as a
	// string, because C# limits how deep a body may nest.
	envelopeKey = "NijnEnvelope"
)

// Is reports whether a reply of this type is an error, by Minor.Nijn's rule.
func Is(replyType string) bool { return strings.Contains(replyType, suffix) }

// nijnError is the format in docs/errors.md.
type nijnError struct {
	Type    string          `json:"type"`
	Class   string          `json:"class,omitempty"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
	Lost    bool            `json:"lost,omitempty"`
	Causes  []nijnError     `json:"causes,omitempty"`
}

// object is a JSON object whose members are not read yet.
type object map[string]json.RawMessage

// text returns a member that is a string, or "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o[name], &s)
	return s
}

// marshal is for strings and for what was read as JSON, so it cannot fail.
func marshal(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// recode rewrites the data of an error of type t for another codec. It fails
// too if one of the type's own methods panics.
func recode(data []byte, t reflect.Type, from, to bus.Codec) (out []byte, ok bool) {
	defer func() { _ = recover() }()
	v := reflect.New(t).Interface()
	if from.Unmarshal(data, v) != nil {
		return nil, false
	}
	out, err := to.Marshal(v)
	return out, err == nil
}

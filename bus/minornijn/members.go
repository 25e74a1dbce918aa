package minornijn

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nijn/nijn/bus/minornijn/internal/dotnetjson"
)

// member is one that every C# event and command has.
type member struct {
	name  string
	value []byte
	zeros []string // how a Go field for it looks when it was left unset
	seen  bool
}

// withMembers adds the members of Minor.Nijn's base classes to a JSON object,
// and returns any other body as it is. A member that the body has, in any
// case, is filled only if it is zero: a second one would win at a Go reader.
func withMembers(body []byte, key string, ms int64, correlationID string) []byte {
	members := []member{
		{name: dotnetjson.RoutingKey, value: quote(key), zeros: []string{`""`}},
		{name: dotnetjson.Timestamp, value: strconv.AppendInt(nil, ms, 10), zeros: []string{"0", `"0001-01-01T00:00:00Z"`}},
		{name: dotnetjson.CorrelationID, value: quote(correlationID), zeros: []string{`""`}},
	}
	if !json.Valid(body) || jsontext.Value(body).Kind() != '{' {
		return body
	}
	// The body is valid, so no read fails.
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = dec.ReadToken()
	out, copied, comma := make([]byte, 0, len(body)+len(key)+128), 0, ""
	for dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		name := token.String()
		value, _ := dec.ReadValue()
		comma = ","
		i := slices.IndexFunc(members, func(m member) bool { return strings.EqualFold(m.name, name) })
		if i < 0 {
			continue
		}
		members[i].seen = true
		if end := int(dec.InputOffset()); slices.Contains(members[i].zeros, string(value)) {
			out = append(append(out, body[copied:end-len(value)]...), members[i].value...)
			copied = end
		}
	}
	out = append(out, body[copied:bytes.LastIndexByte(body, '}')]...)
	for _, m := range members {
		if !m.seen {
			out = append(append(out, comma+`"`+m.name+`":`...), m.value...)
			comma = ","
		}
	}
	return append(out, '}')
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is reported, and replaced
	return quoted
}

// Package codec turns message bodies into Go values and back.
package codec

import (
	"encoding/json"

	"github.com/nijn/nijn/bus"
)

// ContentType is the content type of every body that nijn writes.
const ContentType = "application/json"

// Marshal writes v as encoding/json does.
func Marshal(v any) ([]byte, error) { return json.Marshal(v) }

// Unmarshal reads body into the value that v points to, as encoding/json does.
func Unmarshal(body []byte, v any) error { return json.Unmarshal(body, v) }

// Of returns a bus's own codec, or the plain one.
func Of(s bus.Settings) bus.Codec {
	if s.Codec != nil {
		return s.Codec
	}
	return plain{}
}

type plain struct{}

func (plain) Marshal(v any) ([]byte, error)      { return Marshal(v) }
func (plain) Unmarshal(body []byte, v any) error { return Unmarshal(body, v) }

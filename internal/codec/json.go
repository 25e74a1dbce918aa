package codec

import (
	"encoding/json"
	"reflect"

	fastjson "github.com/goccy/go-json"

	"github.com/nijn/nijn/bus"
)

// plainJSON has the bytes, values and errors of encoding/json. Plain data goes
// through goccy/go-json, which is faster. Every other type, and everything
// that goccy/go-json refuses, goes through encoding/json.
var plainJSON = newCodec(JSON, ContentTypeJSON)

// JSON is [Marshal] and [Unmarshal] as a codec.
var JSON bus.Codec = plain{}

// Marshal writes v as encoding/json does.
func Marshal(v any) ([]byte, error) {
	if fast(reflect.TypeOf(v)) {
		if body, err := fastjson.Marshal(v); err == nil {
			return body, nil
		}
	}
	return json.Marshal(v)
}

// Unmarshal reads body into the value that v points to, as encoding/json does.
func Unmarshal(body []byte, v any) error {
	// Only an empty target can be put back as it was after a failed attempt.
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && !p.IsNil() && fast(p.Type()) && p.Elem().IsZero() {
		if fastjson.Unmarshal(body, v) == nil {
			return nil
		}
		p.Elem().SetZero()
	}
	return json.Unmarshal(body, v)
}

type plain struct{}

func (plain) Marshal(v any) ([]byte, error)      { return Marshal(v) }
func (plain) Unmarshal(body []byte, v any) error { return Unmarshal(body, v) }

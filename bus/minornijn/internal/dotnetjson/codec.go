// Package dotnetjson reads and writes Go values as Newtonsoft.Json does .NET ones.
//
// It is encoding/json, tags and methods included, except for times, durations
// and numbers. The Go type decides: text that only looks like a date stays text.
package dotnetjson

import (
	"encoding"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Codec is a bus.LabelledCodec.
type Codec struct{}

// ContentType says that the codec reads all JSON, and nothing that is around it.
func (Codec) ContentType() string { return "application/json" }

// The members of Minor.Nijn's base classes, which every event and command has.
const (
	RoutingKey    = "RoutingKey"
	Timestamp     = "Timestamp"
	CorrelationID = "CorrelationId"
)

// AddedMembers keeps those out of the check that a body fits its type.
func (Codec) AddedMembers() []string { return []string{RoutingKey, Timestamp, CorrelationID} }

// Marshal writes v so that C# can read it.
func (Codec) Marshal(v any) ([]byte, error) { return json.Marshal(v, options) }

// Unmarshal reads what C# or Go wrote into the value that v points to.
func (Codec) Unmarshal(body []byte, v any) error { return json.Unmarshal(body, v, options) }

var options = json.JoinOptions(jsonv1.DefaultOptionsV1(),
	json.WithMarshalers(json.MarshalToFunc(write)), json.WithUnmarshalers(json.UnmarshalFromFunc(read)))

// errUsual hands a value back to the library.
var errUsual = errors.ErrUnsupported

// write is offered a pointer to every value.
func write(enc *jsontext.Encoder, pointer any) error {
	switch p := pointer.(type) {
	case *time.Duration:
		return enc.WriteToken(jsontext.String(formatTimeSpan(*p)))
	case *stdjson.Number:
		// From Go 1.27 on the two types are one, and converting would lead back here.
		if _, same := pointer.(*jsonv1.Number); same {
			return errUsual
		}
		return json.MarshalEncode(enc, jsonv1.Number(*p))
	case stdjson.Marshaler, json.MarshalerTo, encoding.TextMarshaler:
		return errUsual
	}
	v := reflect.ValueOf(pointer).Elem()
	if v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return enc.WriteToken(jsontext.Float(v.Float())) // as "NaN", "Infinity" or "-Infinity"
	}
	return checkEmbeds(v.Type())
}

// read is offered a pointer to every value.
func read(dec *jsontext.Decoder, pointer any) error {
	kind := dec.PeekKind()
	if _, own := pointer.(stdjson.Unmarshaler); kind == '{' && !own {
		return checkEmbeds(reflect.TypeOf(pointer).Elem())
	}
	if kind != '"' && kind != '0' {
		return errUsual
	}
	set := setter(pointer, kind == '"')
	if set == nil {
		return errUsual
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	text := token.String()
	if err := set(text); err != nil {
		return fmt.Errorf("%.40q at %.200q does not fit a %v: %w", text, dec.StackPointer(), reflect.TypeOf(pointer).Elem(), err)
	}
	return nil
}

// setter returns what stores a JSON string or number, or nil if the usual rules do.
func setter(pointer any, quoted bool) func(text string) error {
	v := reflect.ValueOf(pointer).Elem()
	switch p := pointer.(type) {
	case *time.Time:
		if quoted {
			return into(p, parseDateTime)
		}
		return into(p, parseMilliseconds)
	case *time.Duration:
		if quoted {
			return into(p, parseTimeSpan)
		}
	case *stdjson.Number:
		return into(p, parseNumber)
	case *any:
		if !quoted {
			return into(p, parseUntyped)
		}
	case stdjson.Unmarshaler, json.UnmarshalerFrom:
		return nil
	case encoding.TextUnmarshaler:
		// An enum that has names in Go still comes from C# as a number.
		if quoted {
			return nil
		}
	}
	switch {
	case quoted && v.CanFloat():
		return func(text string) error { return setFloat(v, text) }
	case !quoted && (v.CanInt() || v.CanUint()):
		return func(text string) error { return setInteger(v, text) }
	}
	return nil
}

func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		v, err := parse(text)
		if err == nil {
			*target = v
		}
		return err
	}
}

package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
)

var (
	leaves = []any{
		false, "", "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		0.0, 0.0, time.Time{}, time.Second, uuid.UUID{}, struct{}{}, label(""), octet(0),
	}
	names  = []string{"a", "k", "sku", "Id", "x-y", "$t", "order_id", "aNameOfMoreThanSixteenBytes", "", "", "-"}
	pieces = []string{"a", "K", "plain text", "<", ">", "&", `"`, `\`, "/", " ", "!", "\x00", "\b", "\f", "\n", "\x1f", "\x7f", "\xff", "\xe2\x80", "\xed\xa0\x80", "é", "\u2028", "\u2029", "\ufffd", "😀"}
	floats = []float64{0, math.Copysign(0, -1), 1, 19.95, 1e-6, 1e-7, 1e-9, 1e20, 1e21, 5e-324, math.MaxFloat32, math.MaxFloat64, math.NaN()}
	tokens = append(strings.Fields(`null true false nul tru 0 -0 01 - 1. .5 +1 1e 1e2 1.0 1E+2 1e39 1e999 1e-999 -1 128 256 65536 4294967296
		9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551616 25000000000000000000
		1.00000005960464477539062500001 0.1234567890123456789012 [] {} [1,] [null] [1,2] {"a":1,} {"a":null} {"a"} {null:1} , : [ ] { } " ""
		"1" "A" "SKU" "ſku" "\u212a" "\u0061" "\q" "\u12" "\ud800" "\ud800\u0041" "\ud83d\ude00" "\/" "YQ==" "YQ" "Y\nQ==" "null"
		"2020-01-02T03:04:05Z" "2020-01-02T03:04:05+24:00" "2020-01-02T3:04:05,1Z" "2020-02-30T03:04:05Z" "2020-01-02T03:04:05\u005a"
		"2020-01-02T03:04:05.1234567891+00:00" "2020-01-02t03:04:05z"`), "", " ", "\x00", "\v", "\ufeff", "\"\x01\"", "\"\xff\"")
	token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[\w.+-]+|.`)
)

type (
	label string
	octet byte
	dice  struct{ *rand.Rand }
)

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func (d dice) shape(depth int) reflect.Type {
	if depth == 0 {
		return reflect.TypeOf(pick(d, leaves))
	}
	switch d.IntN(7) {
	case 0:
		return reflect.PointerTo(d.shape(depth - 1))
	case 1:
		return reflect.SliceOf(d.shape(depth - 1))
	case 2:
		return reflect.MapOf(reflect.TypeFor[string](), d.shape(depth-1))
	case 3:
		return d.shape(0)
	}
	return d.record(depth)
}

func (d dice) record(depth int) reflect.Type {
	fields := make([]reflect.StructField, pick(d, []int{0, 1, 1, 1, 2, 2, 3, 4, 20}))
	for i := range fields {
		f := &fields[i]
		f.Name = fmt.Sprintf("F%d_%d", depth, i)
		switch {
		case len(fields) > 4:
			f.Type = d.shape(0)
		case depth > 1 && d.IntN(5) == 0:
			f.Type, f.Anonymous = d.record(depth-1), true
		default:
			f.Type = d.shape(depth - 1)
			f.Tag = reflect.StructTag(`json:"` + pick(d, names) + pick(d, []string{"", ",omitempty"}) + `"`)
		}
	}
	return reflect.StructOf(fields)
}

func (d dice) text() (s string) {
	for range d.IntN(7) {
		s += pick(d, pieces)
	}
	return s
}

func (d dice) fill(v reflect.Value) {
	if !v.CanSet() || d.IntN(6) == 0 {
		return
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		zone := time.FixedZone("", pick(d, []int{0, 0, 3600, -12600, 61, 90000}))
		v.Set(reflect.ValueOf(time.Unix(d.Int64N(26e10), d.Int64N(1e9)).In(zone)))
	case v.CanInt():
		v.SetInt(int64(d.Uint64()) >> d.IntN(64))
	case v.CanUint():
		v.SetUint(d.Uint64() >> d.IntN(64))
	case v.CanFloat():
		v.SetFloat(pick(d, []float64{pick(d, floats), d.NormFloat64() * 1e3, float64(d.IntN(1e6)) / 100, math.Float64frombits(d.Uint64())}))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(d.text())
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.fill(v.Elem())
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range d.IntN(4) {
			elem := reflect.New(v.Type().Elem()).Elem()
			d.fill(elem)
			v.SetMapIndex(reflect.ValueOf(d.text()).Convert(v.Type().Key()), elem)
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			d.fill(field)
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), d.IntN(4), 4))
		fallthrough
	case kind == reflect.Array:
		for i := range v.Len() {
			d.fill(v.Index(i))
		}
	}
}

// damage swaps a token of body, adds one, or hides the result in an unknown field.
func (d dice) damage(body string) string {
	parts := token.FindAllString(body, -1)
	switch i := d.IntN(len(parts)); d.IntN(6) {
	case 0:
		parts[i] += pick(d, tokens)
	case 1:
		parts[i] = strings.ToUpper(parts[i])
	case 2:
		return `{"unknown":` + d.damage(body) + `}`
	default:
		parts[i] = pick(d, tokens)
	}
	return strings.Join(parts, "")
}

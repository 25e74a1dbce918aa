package dotnetjson

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"
)

type count int16

// colour has names in Go.
type colour int

func (c colour) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "c%d", int(c)), nil }
func (c *colour) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "c%d", (*int)(c))
	return err
}

// own counts the bytes of its JSON.
type own int

func (o *own) UnmarshalJSON(text []byte) error { *o = own(len(text)); return nil }

type base struct{ At time.Time }

type nested struct {
	base
	Waits  map[string][]*time.Duration `json:"w"`
	ByID   map[int]count
	Quoted int64 `json:",string"`
	Text   string
	Hidden int `json:"-"`
}

func TestUnmarshal(t *testing.T) {
	at := time.Date(2021, 3, 4, 5, 6, 7, 0, time.UTC)
	for body, want := range map[string]any{
		`"2021-03-04T05:06:07"`:          at,
		`"2021-03-04T05:06:07.1234567Z"`: at.Add(123456700),
		`"0001-01-01T00:00:00"`:          time.Time{},
		`1614834367000`:                  at,
		`"-3.04:05:06.5000000"`:          -(76*time.Hour + 5*time.Minute + 6500*time.Millisecond),
		`1500`:                           1500 * time.Nanosecond,
		`[20.0,1E3,-0.0,250e-1,null]`:    []count{20, 1000, 0, 25, 0},
		`9007199254740993.0`:             int64(9007199254740993),
		`18446744073709551615`:           uint64(math.MaxUint64),
		`["-Infinity","Infinity",1E-07]`: []float32{float32(math.Inf(-1)), float32(math.Inf(1)), 1e-7},
		`[1.10,null]`:                    []json.Number{"1.10", ""},
		`{"a":[9007199254740993,2.0]}`:   map[string]any{"a": []any{json.Number("9007199254740993"), 2.0}},
		`[2,"c3"]`:                       []colour{2, 3},
		`20.50`:                          own(5),
		`"AQI="`:                         []byte{1, 2},
		`null`:                           (*time.Time)(nil),
		`{"at":"2021-03-04T05:06:07","W":{"k":["00:00:02",null]},"ByID":{"7":1.0},"Quoted":"5","Text":"00:00:02","Hidden":1,"New":{}}`: nested{
			base: base{at}, Waits: map[string][]*time.Duration{"k": {new(2 * time.Second), nil}}, ByID: map[int]count{7: 1}, Quoted: 5, Text: "00:00:02",
		},
	} {
		got := reflect.New(reflect.TypeOf(want))
		if err := (Codec{}).Unmarshal([]byte(body), got.Interface()); err != nil || !reflect.DeepEqual(got.Elem().Interface(), want) {
			t.Errorf("Unmarshal(%s) = %#v, %v; want %#v", body, got.Elem(), err, want)
		}
	}
}

func TestUnmarshalNamesWhatDoesNotFit(t *testing.T) {
	for body, want := range map[string]string{
		`{"N":20.5}`:                        `"20.5" at "/N" does not fit a int8: it is not a whole number`,
		`{"N":128.0}`:                       "out of range",
		`{"N":1E99999999999999999999}`:      "out of range",
		`{"U":-1}`:                          "out of range",
		`{"F":"many"}`:                      "not a number",
		`{"D":"1h30m"}`:                     "hh:mm:ss",
		`{"D":"10675199.02:48:05.4775807"}`: "292 years",
		`{"T":"2021-02-30T00:00:00"}`:       "a date looks like",
		`{"T":637504311670000000}`:          "out of range",
		`{"N":1} x`:                         "invalid character",
	} {
		var v struct {
			N int8
			U uint
			F float64
			D time.Duration
			T time.Time
		}
		if err := (Codec{}).Unmarshal([]byte(body), &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Unmarshal(%s) = %v, want an error with %q", body, err, want)
		}
	}
}

func TestMarshal(t *testing.T) {
	got, err := Codec{}.Marshal([]any{-49*time.Hour - 1500*time.Millisecond, map[string]*time.Duration{"d": new(time.Minute)}, math.NaN(), float32(math.Inf(-1))})
	if want := `["-2.01:00:01.5000000",{"d":"00:01:00"},"NaN","-Infinity"]`; err != nil || string(got) != want {
		t.Errorf("Marshal = %s, %v; want %s", got, err, want)
	}
}

func TestOtherValuesAreWrittenAsByEncodingJSON(t *testing.T) {
	type Base base
	type named struct {
		Base  `json:"b"`
		Empty int       `json:",omitempty"`
		Zero  time.Time `json:",omitzero"`
	}
	for _, v := range []any{
		nil, nested{Quoted: 4, ByID: map[int]count{2: 1, 1: 2}, Text: "<é>"}, named{}, colour(1), []byte{1}, [2]byte{1, 2}, 1e21,
		json.Number("1.10"), json.Number(""), json.RawMessage(`{"a":1}`), time.Unix(1, 123456789), big.NewInt(7),
		struct {
			N json.Number `json:",string"`
		}{"1"},
	} {
		want, _ := json.Marshal(v)
		if got, err := (Codec{}).Marshal(v); err != nil || string(got) != string(want) {
			t.Errorf("Marshal(%#v) = %s, %v; want %s", v, got, err, want)
		}
	}
}

func TestTaggedUnexportedEmbedIsRefused(t *testing.T) {
	var v struct {
		base `json:"b"`
	}
	_, written := Codec{}.Marshal(v)
	for _, err := range []error{written, Codec{}.Unmarshal([]byte(`{"b":{}}`), &v)} {
		if err == nil || !strings.Contains(err.Error(), "export that type") {
			t.Errorf("got %v, want an error with the fix", err)
		}
	}
}

func FuzzInteger(f *testing.F) {
	for _, seed := range []string{"20.0", "-9223372036854775808", "0.0012E+4", "1e-1", "9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got int64
		err := Codec{}.Unmarshal([]byte(text), &got)
		exact, ok := new(big.Rat).SetString(text)
		if !ok || !json.Valid([]byte(text)) {
			return
		}
		if fits := exact.IsInt() && exact.Num().IsInt64(); fits != (err == nil) || fits && got != exact.Num().Int64() {
			t.Errorf("Unmarshal(%s) = %d, %v", text, got, err)
		}
	})
}

func FuzzTimeSpan(f *testing.F) {
	f.Add(int64(math.MinInt64), "1.02:03:04.5")
	f.Add(int64(math.MaxInt64), "-106751.23:47:16.8547758")
	f.Fuzz(func(t *testing.T, ns int64, text string) {
		parsed, _ := parseTimeSpan(text)
		for _, d := range []time.Duration{time.Duration(ns), parsed} {
			if got, err := parseTimeSpan(formatTimeSpan(d)); err != nil || got != d.Truncate(100) {
				t.Errorf("%v is written as %s and read as %v, %v", d, formatTimeSpan(d), got, err)
			}
		}
	})
}

// Whatever is read can be written, and a second trip changes nothing.
func FuzzBody(f *testing.F) {
	f.Add(`{"at":"2021-03-04T05:06:07","W":{"k":["1.00:00:02.5",null]},"ByID":{"7":1.0},"Quoted":"5","Text":"é"}`)
	f.Add(`{"At":1614834367000,"Real":"NaN","Exact":1.10,"Any":[9007199254740993,{"a":2.0}],"Colour":2,"Bytes":"AQI=","Small":2E1}`)
	f.Add(`{"At":253402300800000}`)
	f.Add(`{"At":"2021-03-04T05:06:07+24:00"}`)
	f.Fuzz(func(t *testing.T, text string) {
		type body struct {
			nested
			Real   float32
			Exact  json.Number
			Any    any
			Colour colour
			Bytes  []byte
			Small  *uint8
		}
		var first, second body
		if (Codec{}).Unmarshal([]byte(text), &first) != nil {
			return
		}
		written, err := Codec{}.Marshal(first)
		if err != nil {
			t.Fatalf("%s is read, but not written: %v", text, err)
		}
		if err := (Codec{}).Unmarshal(written, &second); err != nil {
			t.Fatalf("%s is written as %s, which is not read: %v", text, written, err)
		}
		if again, err := (Codec{}).Marshal(second); err != nil || string(again) != string(written) {
			t.Errorf("%s is written as %s, and then as %s, %v", text, written, again, err)
		}
	})
}

package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

type (
	marker struct{}
	line   struct {
		SKU   string
		Qty   int
		Price float64
	}
	order struct {
		marker
		ID    uuid.UUID
		Note  string `json:"note,omitempty"`
		At    time.Time
		Lines []line
		Tags  map[string]*uint8 `json:",omitempty"`
	}
	node      struct{ Next *node }
	byValue   int
	byPointer struct{ Text string }
)

func (v byValue) MarshalJSON() ([]byte, error)    { return fmt.Appendf(nil, `[ "<", %d ]`, int(v)), nil }
func (p *byPointer) MarshalText() ([]byte, error) { return []byte(p.Text), nil }
func (p *byPointer) UnmarshalText(b []byte) error { p.Text += string(b); return nil }

func sameWrite(t *testing.T, v any) string {
	t.Helper()
	want, wantErr := json.Marshal(v)
	got, err := Marshal(v)
	if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("Marshal(%T) = %q, %v; want %q, %v", v, got, err, want, wantErr)
	}
	return string(want)
}

func sameRead(t *testing.T, typ reflect.Type, body string) {
	t.Helper()
	got, want, buffer := reflect.New(typ).Interface(), reflect.New(typ).Interface(), []byte(body)
	err, wantErr := Unmarshal(buffer, got), json.Unmarshal([]byte(body), want)
	if string(buffer) != body {
		t.Errorf("Unmarshal(%.300q) changed the body", body)
	}
	clear(buffer) // A value that points into the body now differs.
	// The text tells 0 from -0, which DeepEqual does not.
	gotText, _ := json.Marshal(got)
	wantText := sameWrite(t, want)
	if !reflect.DeepEqual(got, want) || string(gotText) != wantText || fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("Unmarshal(%.300q) = %.300s, %v; want %.300s, %v; type %v", body, gotText, err, wantText, wantErr, typ)
	}
}

func compare(t *testing.T, d dice, typ reflect.Type) {
	t.Helper()
	last := "{}"
	for range 4 {
		v := reflect.New(typ)
		d.fill(v.Elem())
		sameWrite(t, v.Elem().Interface())
		body := sameWrite(t, v.Interface())
		if body == "" {
			continue
		}
		sameRead(t, typ, body)
		sameRead(t, typ, last[:len(last)-1]+","+body[1:]) // Every key twice.
		for range 8 {
			sameRead(t, typ, d.damage(body))
		}
		last = body
	}
}

func TestRandomTypesMatchEncodingJSON(t *testing.T) {
	const types = 600
	admitted := 0
	for seed := range uint64(types) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		typ := d.shape(d.IntN(4))
		if fast(typ) {
			admitted++
		}
		compare(t, d, typ)
	}
	if admitted < types/2 {
		t.Errorf("%d of %d types reach the fast library, want at least half", admitted, types)
	}
}

func TestEveryTokenInEveryLeaf(t *testing.T) {
	for _, leaf := range append([]any{float32(0), []byte{}, json.Number("")}, leaves...) {
		for _, body := range tokens {
			sameRead(t, reflect.TypeOf(leaf), body)
			field := reflect.StructField{Name: "A", Type: reflect.TypeOf(leaf)}
			sameRead(t, reflect.StructOf([]reflect.StructField{field}), `{"A":`+body+`,"A":null}`)
			sameRead(t, reflect.SliceOf(reflect.TypeOf(leaf)), "["+body+"]")
		}
	}
}

func TestOnlyPlainDataIsFast(t *testing.T) {
	type other struct{ SKU int }
	for name, tc := range map[string]struct {
		value any
		fast  bool
	}{
		"message": {order{marker: marker{}}, true},
		"hidden fields": {struct {
			P *int
			F func() `json:"-"`
			marker
		}{}, true},
		"one pointer": {struct {
			marker
			P *line
		}{}, true},
		"recursive":        {node{}, false},
		"interface":        {map[string]any{}, false},
		"value receiver":   {[]byValue{}, false},
		"pointer receiver": {struct{ P byPointer }{}, false},
		"embedded pointer": {struct{ *line }{}, false},
		"names in case":    {struct{ ID, Id int }{}, false},
		"name conflict": {struct {
			line
			other
		}{}, false},
		"omitzero": {struct {
			L line `json:",omitzero"`
		}{}, false},
		"string": {struct {
			N int `json:",string"`
		}{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			typ := reflect.TypeOf(tc.value)
			if got := fast(typ); got != tc.fast {
				t.Errorf("fast(%v) = %t, want %t", typ, got, tc.fast)
			}
			compare(t, dice{rand.New(rand.NewPCG(1, 1))}, typ)
		})
	}
}

func TestCyclesAndDeepNesting(t *testing.T) {
	loop := &node{}
	loop.Next = loop
	if _, err := Marshal(loop); err == nil {
		t.Error("Marshal of a cycle succeeded, want an error")
	}
	for _, depth := range []int{9_998, 9_999, 10_000, 10_001, 100_000} {
		arrays := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		objects := strings.Repeat(`{"Next":`, depth) + "null" + strings.Repeat("}", depth)
		for _, body := range []string{objects, `{"x":` + arrays + `}`, `{"Lines":[{"x":` + arrays + `}]}`} {
			sameRead(t, reflect.TypeFor[order](), body)
			sameRead(t, reflect.TypeFor[node](), body)
		}
	}
}

func TestUnusualTargets(t *testing.T) {
	sameWrite(t, nil)
	for _, target := range []any{nil, line{}, (*line)(nil)} {
		if err := Unmarshal([]byte("{}"), target); err == nil {
			t.Errorf("Unmarshal into %#v succeeded, want an error", target)
		}
	}
	got := line{SKU: "kept"}
	if err := Unmarshal([]byte(`{"Qty":1,`), &got); err == nil || got != (line{SKU: "kept"}) {
		t.Errorf("Unmarshal of a cut body = %+v, %v; want the old value and an error", got, err)
	}
}

const sample = `{"ID":"0b0e6c1e-52a1-4f0b-9d55-6a3a1f0e2b11","note":"leave at the back door, please, and ring the bell twice","At":"2020-01-02T03:04:05.123456789Z","Lines":[{"SKU":"SKU-123456","Qty":3,"Price":19.95},{"SKU":"SKU-654321","Qty":1,"Price":5}]}`

func FuzzUnmarshal(f *testing.F) {
	f.Add(sample)
	f.Add(`{"Tags":{"a":1,"b":null},"x":[{"y":"\u00e9"},-1.5e3,true]}`)
	f.Fuzz(func(t *testing.T, body string) { sameRead(t, reflect.TypeFor[order](), body) })
}

func BenchmarkCodec(b *testing.B) {
	body := []byte(sample)
	var v order
	for name, run := range map[string]func() error{
		"read":      func() error { return Unmarshal(body, new(order)) },
		"read std":  func() error { return json.Unmarshal(body, new(order)) },
		"write":     func() error { _, err := Marshal(&v); return err },
		"write std": func() error { _, err := json.Marshal(&v); return err },
	} {
		b.Run(name, func(b *testing.B) {
			if err := json.Unmarshal(body, &v); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

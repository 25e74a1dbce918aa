package schema

import (
	"encoding/json"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"
)

type tree struct{ Kids []*tree }

type left struct {
	Tie, Hidden, Deep int
	Won               int `json:"Tagged"`
}

type right struct{ Tie, Tagged string }

type mixed struct {
	left
	*right
	Hidden  bool
	Skipped int `json:"-"`
	Dash    int `json:"-,"` //nolint:staticcheck // the case under test
	Quoted  int `json:"quoted,string"`
}

func TestOfJSON(t *testing.T) {
	for want, value := range map[string]any{
		`{"type":["string"],"format":"date-time"}`:              time.Time{},
		`{"type":["string","null"]}`:                            &netip.Addr{},
		`{"type":["string","null"],"contentEncoding":"base64"}`: []byte{},
		`{"type":["array"],"items":{"type":["integer"]}}`:       [2]byte{},
		`{"type":["object","null"],"additionalProperties":{}}`:  map[int]json.RawMessage{},
		`{"type":["number"]}`:                                   json.Number(""),
	} {
		if got, _ := json.Marshal(OfJSON(reflect.TypeOf(value))); string(got) != want {
			t.Errorf("schema of %T = %s, want %s", value, got, want)
		}
	}
}

func TestRecursiveTypeRefersToItself(t *testing.T) {
	s := OfJSON(reflect.TypeFor[tree]())
	if kid := s.Resolve(s.Properties["Kids"].Items); kid.Properties["Kids"].Items.Ref != RefPrefix+"tree1" {
		t.Errorf("a kid's schema = %+v, want one that refers to tree1", kid)
	}
}

func TestPropertiesAreWhatEncodingJSONWrites(t *testing.T) {
	text, _ := json.Marshal(mixed{right: &right{}})
	var written map[string]any
	if err := json.Unmarshal(text, &written); err != nil {
		t.Fatal(err)
	}
	s := OfJSON(reflect.TypeFor[mixed]())
	if got := slices.Sorted(maps.Keys(s.Properties)); !slices.Equal(got, slices.Sorted(maps.Keys(written))) {
		t.Fatalf("properties = %q, but encoding/json writes %s", got, text)
	}
	goTypes := map[string]reflect.Kind{"integer": reflect.Float64, "string": reflect.String, "boolean": reflect.Bool}
	for name, p := range s.Properties {
		if goTypes[p.Type[0]] != reflect.TypeOf(written[name]).Kind() {
			t.Errorf("%s is a %s, but encoding/json writes %s", name, p.Type[0], text)
		}
	}
}

func TestRecursionThroughAnUnnamedStructEnds(t *testing.T) {
	type loop struct{ Next struct{ *loop } }
	s := OfJSON(reflect.TypeFor[loop]())
	if next := s.Resolve(s.Properties["Next"]); next.Properties["Next"] == nil {
		t.Errorf("the schema of Next = %+v, want it to have Next again", next)
	}
}

package routes_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

type mistakeCase struct {
	name string
	defs []listener.Definition
	want string
}

func defs(d ...listener.Definition) []listener.Definition { return d }

func eachHasOneMistake(t *testing.T, cases []mistakeCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			if _, got := routes.Describe(tc.defs, routes.Options{}); len(got) != 1 || !strings.Contains(got.Error(), tc.want) {
				t.Errorf("got %v\nwant one mistake with %q", got, tc.want)
			}
		})
	}
}

func TestMistakesInMethods(t *testing.T) {
	eachHasOneMistake(t, []mistakeCase{
		{"no marker at all", defs(listener.Of[markerless]()), "routes_test.markerless: the listener has no marker"},
		{"two methods", defs(listener.Of[tied[Placed]]()), "2 methods take a routes_test.Placed: First, Second"},
		{"Topic of no message", defs(listener.Of[tied[int]]()), "int is not a message"},
		{"Topic of a command", defs(listener.Of[tied[Tax]]()), "is a command, not an event"},
		{"misspelt method", defs(listener.Of[misnamed]()), `write method:"OnPlaced"`},
		{"unmarked command", defs(listener.Of[unmarkedCommand]()), "add the field _ listener.Command[routes_test.Tax], or unexport"},
		{"unmarked raw", defs(listener.Of[unmarkedRaw]()), "Audit: the method takes a bus.Message but has no marker"},
	})
}

func TestMistakesInDefinitions(t *testing.T) {
	type holder struct {
		events
		Value int
	}
	type Deps struct {
		N int `inject:""`
	}
	type behindPointer struct {
		events
		*Deps
	}
	var closures []listener.Definition
	for n := range 2 {
		closures = append(closures, listener.OfFunc(func() holder { return holder{Value: n} }))
	}
	// Made at run time, because go vet refuses it in source.
	malformed := reflect.StructOf([]reflect.StructField{
		{Name: "Commands", Type: reflect.TypeFor[listener.Command[Tax]]()},
		{Name: "N", Type: reflect.TypeFor[int](), Tag: "inject"},
	})
	if _, got := routes.Describe(defs(routes.Of(malformed)), routes.Options{}); !strings.Contains(got.Error(), "N: malformed inject tag") {
		t.Errorf("got %v\nwant a malformed inject tag", got)
	}
	eachHasOneMistake(t, []mistakeCase{
		{"no struct", defs(listener.Of[int]()), "int: a listener has to be a struct"},
		{"zero definition", defs(listener.Definition{}), "it is nil"},
		{"nil function", defs(listener.OfFunc((func() *events)(nil))), "it is nil"},
		{"no function", defs(listener.OfFunc(&events{})), "it is not a function"},
		{"no result", defs(listener.OfFunc(func() {})), "does not return a struct"},
		{"interface result", defs(listener.OfFunc(func() any { return nil })), "does not return a struct"},
		{"second result", defs(listener.OfFunc(func() (*events, bool) { return nil, true })), "only an error may follow"},
		{"variadic", defs(listener.OfFunc(func(...int) *events { return nil })), "it is variadic"},
		{"with and without constructor", defs(listener.Of[holder](), closures[0]), "defined twice"},
		{"two closures of one literal", closures, "defined twice"},
		{"inject behind a pointer", defs(listener.Of[behindPointer]()), "Deps: the struct is embedded by pointer"},
	})
}

func TestDirectExchangeRefusesWildcards(t *testing.T) {
	type wild struct {
		events
		_ listener.Topic[Placed] `topic:"order.*"`
	}
	_, got := routes.Describe(defs(listener.Of[wild]()), routes.Options{Exchange: bus.Exchange{Kind: bus.Direct}})
	if want := `the pattern "order.*" has a wildcard`; len(got) != 1 || !strings.Contains(got.Error(), want) {
		t.Errorf("got %v\nwant one mistake with %q", got, want)
	}
}

func TestMistakesComeTogetherWithWhatIsKnown(t *testing.T) {
	type Invoices struct {
		_ listener.Queue        `qeue:"billing"`
		_ listener.Command[Tax] `prefetch:"ten"`
		answer[Tax]
		N int `inject:""`
	}
	s, got := routes.Describe(defs(listener.Of[Invoices]()), routes.Options{})
	want := strings.ReplaceAll(`nijn: 2 mistakes:
  routes_test.Invoices, listener.Queue: unknown tag key "qeue"
    have: 'qeue:"billing"'
    fix:  rename "qeue" to "queue"
  routes_test.Invoices, listener.Command[Tax]: prefetch is "ten", not a number
    have: 'prefetch:"ten"'
    fix:  write a whole number, such as prefetch:"10"`, "'", "`")
	if got.Error() != want {
		t.Errorf("got %v\nwant %s", got, want)
	}
	if len(s.Listeners) != 1 || len(s.Listeners[0].Fields) != 1 {
		t.Errorf("listeners = %+v, want one with its injected field", s.Listeners)
	}
}

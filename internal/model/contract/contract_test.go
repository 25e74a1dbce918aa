package contract_test

import (
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/publisher"
)

type (
	Placed struct {
		publisher.DomainEvent `topic:"order.placed"`
	}
	Nested struct {
		Placed
		Next    *Nested
		Tree    tree
		At      time.Time
		Extra   any
		Hosts   map[netip.Addr]int
		Skipped func() `json:"-"`
	}
	tree map[int]tree
	Tax  struct {
		publisher.DomainCommand[float64] `queue:"tax" name:"New,Old" timeout:"2s"`
	}
	Pair[A, B any] struct{ publisher.DomainEvent }
	ByValue        struct {
		publisher.DomainEvent
		Region string
	}
	ByPointer struct {
		publisher.DomainEvent
		Region string
	}
	BadKey struct{ publisher.DomainEvent }
)

func (e ByValue) RoutingKey() string    { return e.Region }
func (e *ByPointer) RoutingKey() string { return e.Region }
func (BadKey) RoutingKey() []byte       { return nil }

var bodies = codec.New(bus.Settings{})

// describe asks as the publisher does.
func describe(t reflect.Type) (*contract.Type, error) {
	m, err := bodies.Message(t)
	if err != nil {
		return nil, err
	}
	return m.Type, nil
}

func TestTypes(t *testing.T) {
	type local struct{}
	for _, tc := range []struct {
		msg  any
		want contract.Type
	}{
		{Placed{}, contract.Type{Kind: contract.Event, Names: []string{"Placed"}, Topic: "order.placed"}},
		{&Nested{}, contract.Type{Kind: contract.Event, Names: []string{"Nested"}, Topic: "order.placed"}},
		{ByPointer{}, contract.Type{Kind: contract.Event, Names: []string{"ByPointer"}, Keyed: true}},
		{Pair[[]*bus.Message, map[netip.Addr]local]{}, contract.Type{Kind: contract.Event, Names: []string{"Pair[[]*Message,map[Addr]local]"}}},
		{Tax{}, contract.Type{
			Kind: contract.Command, Names: []string{"New", "Old"}, Queue: "tax", Timeout: 2 * time.Second, Result: reflect.TypeFor[float64](),
		}},
	} {
		typ := reflect.TypeOf(tc.msg)
		tc.want.Go = contract.Deref(typ)
		if got, err := describe(typ); err != nil || !reflect.DeepEqual(*got, tc.want) || !contract.IsMessage(typ) {
			t.Errorf("describe(%T) = %+v, %v, want %+v", tc.msg, got, err, tc.want)
		}
		if n := testing.AllocsPerRun(10, func() { _, _ = describe(typ) }); n != 0 {
			t.Errorf("a second describe(%T) allocates %v times, want it cached", tc.msg, n)
		}
	}
}

func TestKey(t *testing.T) {
	const key = "order.placed"
	for _, msg := range []any{Placed{}, ByValue{Region: key}, &ByValue{Region: key}, ByPointer{Region: key}, &ByPointer{Region: key}} {
		typ, err := describe(reflect.TypeOf(msg))
		if err != nil {
			t.Fatal(err)
		}
		if got := typ.Key(msg); got != key {
			t.Errorf("Key(%#v) = %q, want %q", msg, got, key)
		}
	}
}

func TestMistakes(t *testing.T) {
	type (
		Loop     struct{ *Loop }
		Named    struct{ Base publisher.DomainEvent }
		Misspelt struct {
			publisher.DomainEvent `topik:"a"`
		}
		JSON struct {
			publisher.DomainEvent `json:"meta"`
		}
		Two struct {
			publisher.DomainEvent
			Tax
		}
		Pointer  struct{ *publisher.DomainEvent }
		Indirect struct{ *Placed }
		Outer    struct {
			Placed `topic:"b"`
		}
		Chan struct {
			publisher.DomainEvent
			Lines []struct{ Done chan int }
		}
		Keys struct {
			publisher.DomainEvent
			Counts map[bool]int
		}
		Interface struct {
			publisher.DomainEvent
			Err error
		}
		Result struct {
			publisher.DomainCommand[func()]
		}
	)
	for _, tc := range []struct {
		msg  any
		want string
	}{
		{nil, "nil: it is not a message"},
		{7, "int: it is not a message"},
		{Loop{}, "Loop: it is not a message"},
		{Named{}, "Named: it is not a message"},
		{publisher.DomainEvent{}, "it is not a message"},
		{Misspelt{}, `contract_test.Misspelt, publisher.DomainEvent: unknown tag key "topik"`},
		{JSON{}, "a json tag does not belong here"},
		{Two{}, "it embeds both DomainEvent and Tax.DomainCommand"},
		{Pointer{}, "*publisher.DomainEvent: it is embedded by pointer"},
		{Indirect{}, "*contract_test.Placed: it is embedded by pointer"},
		{Outer{}, "move them to Placed.DomainEvent"},
		{BadKey{}, "have: RoutingKey() []uint8\n    fix:  declare it as RoutingKey() string"},
		{struct{ publisher.DomainEvent }{}, "the type has no name"},
		{Chan{}, "Chan, Lines.Done: JSON cannot carry a chan int"},
		{Keys{}, "Keys, Counts: JSON cannot carry a map with keys of type bool"},
		{Interface{}, "Interface, Err: JSON cannot be read back into the interface error"},
		{Result{}, "Result, result func(): JSON cannot carry a func()"},
	} {
		got, err := describe(reflect.TypeOf(tc.msg))
		var list mistake.List
		if got != nil || !errors.As(err, &list) || len(list) != 1 || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("describe(%T) = %v, %v\nwant one mistake with %q", tc.msg, got, err, tc.want)
		}
	}
}

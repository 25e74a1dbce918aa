package contract_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/publisher"
)

func TestTagsOfEachKind(t *testing.T) {
	type work struct {
		publisher.DomainTask `queue:"q" name:"New,Old"`
	}
	type stored struct {
		publisher.DomainCommand[int] `expires:"Never"`
	}
	type flushed struct {
		publisher.DomainEvent `exchange:"cache"`
	}
	for _, want := range []contract.Type{
		{Go: reflect.TypeFor[work](), Kind: contract.Task, Names: []string{"New", "Old"}, Queue: "q"},
		{Go: reflect.TypeFor[stored](), Kind: contract.Command, Names: []string{"stored"}, Stored: true, Result: reflect.TypeFor[int]()},
		{Go: reflect.TypeFor[flushed](), Kind: contract.Event, Names: []string{"flushed"}, Exchange: "cache"},
	} {
		if got, err := describe(want.Go); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("describe(%v) = %+v, %v, want %+v", want.Go, got, err, want)
		}
	}
}

func TestWrongTagsOfEachKind(t *testing.T) {
	type work struct {
		publisher.DomainTask `timeout:"1s"`
	}
	type stored struct {
		publisher.DomainCommand[int] `expires:"5s"`
	}
	type flushed struct {
		publisher.DomainEvent `exchange:"amq.fanout"`
	}
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[work]():    `unknown tag key "timeout"`,
		reflect.TypeFor[stored]():  `write "never", or remove it`,
		reflect.TypeFor[flushed](): `exchange starts with "amq."`,
	} {
		if _, err := describe(typ); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("describe(%v) error = %v, want it to contain %q", typ, err, want)
		}
	}
}

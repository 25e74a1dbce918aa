package main

import (
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/demotest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

const items = "/api/todoitems"

func TestLifeOfAnItem(t *testing.T) {
	program := proctest.Build(t, ".")
	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		const walk, done = `{"id":1,"name":"walk","isComplete":false}`, `{"id":1,"name":"walked","isComplete":true}`
		s := demotest.Start(t, program, env)
		s.Want("GET", items, "", 200, "[]")
		s.Want("POST", items, `{"name":"walk"}`, 201, walk)
		s.Want("GET", items+"/1", "", 200, walk)
		s.Want("PUT", items+"/1", done, 204, "")
		s.Want("PUT", items+"/2", done, 400, "id")
		s.Want("PUT", items+"/2", `{"name":"none"}`, 404, "no item")
		s.Want("GET", items, "", 200, "["+done+"]")
		s.Want("DELETE", items+"/1", "", 204, "")
		s.Want("DELETE", items+"/1", "", 404, "no item")
		s.Want("GET", items+"/1", "", 404, "no item")
		s.Want("GET", items+"/one", "", 400, "whole number")
		s.Want("POST", items, `{"name":7}`, 400, "name")
		s.Want("POST", items, `{"name":"cook"}`, 201, `{"id":2,`)
		s.Stop()
	})
}

func TestSlowWorkerStillCreates(t *testing.T) {
	program := proctest.Build(t, ".")
	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		const request = `{"name":"walk","isComplete":true}`
		s := demotest.Start(t, program, env, "-wait", "2s", "-delay", "4s")
		s.Want("POST", items, request, 202, request)
		s.Expect("created id=1")
		s.Want("GET", items, "", 200, `[{"id":1,"name":"walk","isComplete":true}]`)
		s.Stop()
	})
}

func TestTwoPrefixesOnOneBroker(t *testing.T) {
	program, node := proctest.Build(t, "."), rabbittest.Shared(t)
	vhost := node.NewVhost(t)
	servers := map[string]*demotest.Server{}
	for _, prefix := range []string{"Home", "Work"} {
		url := node.NewUser(t, vhost, "^"+prefix+`\.`)
		servers[prefix] = demotest.Start(t, program, []string{"NIJN_URL=" + url, "NIJN_PREFIX=" + prefix})
	}
	// On a shared queue, the two would take turns and each get the other's items.
	for name, s := range servers {
		for id := 1; id <= 3; id++ {
			s.Want("POST", items, fmt.Sprintf(`{"name":%q}`, name), 201, fmt.Sprintf(`{"id":%d,`, id))
		}
		s.Want("DELETE", items+"/2", "", 204, "")
	}
	for name, s := range servers {
		s.Want("GET", items, "", 200, fmt.Sprintf(`[{"id":1,"name":%q,"isComplete":false},{"id":3,"name":%[1]q,"isComplete":false}]`, name))
		s.Stop()
	}
}

func TestRedeliveryCreatesOnce(t *testing.T) {
	b, store := testbus.New(), NewStore()
	h, err := hostbuilder.UseConventions().WithBus(b).RegisterDependencies(fx.Supply(store, time.Duration(0))).Start()
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()

	b.DuplicateNext("items")
	if _, err := publisher.Send(t.Context(), h.Publisher(), CreateItem{Name: "walk"}); err != nil {
		t.Fatal(err)
	}
	if err := b.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := store.List(); len(got) != 1 {
		t.Errorf("items = %+v, want one", got)
	}
}

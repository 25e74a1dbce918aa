package deploy_test

import (
	"net/http"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
)

type planItem struct{ State, Name, Argument, Have, Want string }

type planned struct {
	Items    []planItem
	Unwanted []struct{ Command string }
}

type listed struct {
	Name string
	Key  string `json:"routing_key"`
}

func list(t *testing.T, vhostURL, what string) (all []listed) {
	t.Helper()
	vhost := vhostURL[strings.LastIndex(vhostURL, "/"):]
	must(t, rabbittest.Shared(t).API(t.Context(), http.MethodGet, what+vhost, nil, &all))
	return all
}

func TestPlanBeforeAndAfterADeploy(t *testing.T) {
	underEachSetting(t, func(t *testing.T, vhostURL, _ string) {
		b := everything(nil)
		path := describe(t, b)
		everyName := func() []listed { return append(list(t, vhostURL, "exchanges"), list(t, vhostURL, "queues")...) }
		empty := everyName()
		before := decode[planned](t, run(t, "plan", path, "--json").Expect(t, 0))
		if now := everyName(); !reflect.DeepEqual(now, empty) {
			t.Fatalf("the plan changed the broker from %v to %v", empty, now)
		}

		start(t, b)
		if made := len(everyName()) - len(empty); made != len(before.Items) {
			t.Errorf("the deploy made %d things, but the plan was %+v", made, before.Items)
		}
		for i, it := range decode[planned](t, run(t, "plan", path, "--json").Expect(t, 0)).Items {
			if before.Items[i].State != "create" || (it.State == "exists") == strings.Contains(it.Name, "{instance}") {
				t.Errorf("%s: %s before the deploy, and %s after it", it.Name, before.Items[i].State, it.State)
			}
		}
	})
}

func TestPlanFindsProblems(t *testing.T) {
	vhostURL := rabbittest.URL(t)
	t.Setenv("NIJN_URL", vhostURL)
	report := func() *hostbuilder.Builder { return builder(nil, listener.Of[Report]()) }
	start(t, report().DeclareExchange("cache", bus.Topic).DeclareQueue("report", hostbuilder.Queue{Kind: bus.Classic}))

	path := describe(t, report().DeclareExchange("cache", bus.Fanout).Replay(host.Replay{}))
	got := decode[planned](t, run(t, "plan", path, "--json").Expect(t, 1)).Items
	for _, want := range []planItem{
		{"conflict", "cache", "type", "topic", "fanout"},
		{"conflict", "report", "x-queue-type", "classic", "quorum"},
		{State: "missing", Name: "nijn.audit"},
	} {
		if !slices.Contains(got, want) {
			t.Errorf("the plan %+v lacks %+v", got, want)
		}
	}
	run(t, "plan", path).Expect(t, 1, "x-queue-type = classic", "3 in the way")

	t.Setenv("NIJN_URL", rabbittest.Shared(t).NewUser(t, vhostURL, "^$"))
	run(t, "plan", describe(t, report())).Expect(t, 1, "unknown   queue     report", "unknown   exchange  nijn")
}

func TestPrintedCommandsUnbind(t *testing.T) {
	underEachSetting(t, func(t *testing.T, vhostURL, _ string) {
		var dropped []bus.Binding
		for _, pattern := range []string{"order.#", "it's.$HOME.*", "-x"} {
			dropped = append(dropped, bus.Binding{Pattern: pattern})
		}
		old := builder(nil, listener.Of[Report]()).DeclareQueue("report", hostbuilder.Queue{Bindings: dropped})
		previous := describe(t, old)
		must(t, start(t, old).Close())
		bound := len(list(t, vhostURL, "bindings"))

		path := describe(t, builder(nil, listener.Of[Report]()))
		for _, u := range decode[planned](t, run(t, "plan", path, "--previous", previous, "--json").Expect(t, 0)).Unwanted {
			words, err := exec.CommandContext(t.Context(), "sh", "-c", `nijn() { printf '%s\n' "$@"; }; `+u.Command).Output() //nolint:gosec // the quoting is under test
			must(t, err)
			run(t, strings.Fields(string(words))...).Expect(t, 0, "says yes to any pattern")
		}
		left := list(t, vhostURL, "bindings")
		if len(left) != bound-len(dropped) || !slices.Contains(left, listed{Key: "order.placed"}) {
			t.Errorf("of %d bindings, %v are left; want %d fewer, and order.placed kept", bound, left, len(dropped))
		}

		run(t, "unbind", "reprot", "a").Expect(t, 1, "there is no queue")
		run(t, "unbind", "report", "a", "--exchange", "nope").Expect(t, 1, "there is no exchange")
		run(t, "unbind", "", "a").Expect(t, 2, "name both")
		run(t, "unbind", "report", strings.Repeat("a", 256)).Expect(t, 1, "shorten it")
	})
}

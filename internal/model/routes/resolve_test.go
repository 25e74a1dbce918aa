package routes_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type (
	Resize struct {
		publisher.DomainTask `queue:"tax"`
	}
	Stored struct {
		publisher.DomainCommand[int] `queue:"tax" expires:"never"`
	}
	tasks struct {
		_ listener.Task[Resize]
		on[Resize]
	}
	storedCommands struct {
		_ listener.Command[Stored]
		answer[Stored]
	}
	plain struct {
		_ listener.Queue `queue:"q"`
		_ listener.Topic[Placed]
		on[Placed]
	}
)

// set declares a queue's settings, written as "key=value key=value".
func set(queue, text string) routes.Declared {
	return routes.Declared{Queues: []routes.DeclaredQueue{{Where: "file", Name: queue, Settings: values(text)}}}
}

func values(text string) map[string]string {
	out := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		out[key] = value
	}
	return out
}

type declaredCase struct {
	name     string
	defs     []listener.Definition
	declared routes.Declared
	want     string
}

func eachDeclaredHasOneMistake(t *testing.T, cases []declaredCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			if _, got := routes.Describe(tc.defs, routes.Options{Declared: tc.declared}); len(got) != 1 || !strings.Contains(got.Error(), tc.want) {
				t.Errorf("got %v\nwant one mistake with %q", got, tc.want)
			}
		})
	}
}

func TestTaskQueue(t *testing.T) {
	q := describe(t, routes.Options{}, listener.Of[tasks]()).Queues[0]
	equal(t, "defaults", []any{q.Carries, q.Kind, q.Concurrency, len(q.Retry), len(q.Topology.Queues), len(q.Topology.Exchanges)},
		[]any{contract.Task, bus.Quorum, 32, 3, 7, 0})
	equal(t, "kind", describe(t, routes.Options{QueueKind: bus.Classic}, listener.Of[tasks]()).Queues[0].Kind, bus.Classic)
}

func TestTasksAndCommandsShareAQueue(t *testing.T) {
	type first struct {
		_ listener.Queue `queue:"tax" retry:"2s" prefetch:"5"`
		commands
	}
	q := describe(t, routes.Options{}, listener.Of[first](), listener.Of[tasks]()).Queues[0]
	equal(t, "queue", []any{q.Carries, q.Kind, q.Concurrency, q.Retry}, []any{contract.Task, bus.Quorum, 5, []time.Duration{2 * time.Second}})
	equal(t, "kinds", []contract.Kind{q.Handlers[0].Kind, q.Handlers[1].Kind}, []contract.Kind{contract.Command, contract.Task})
}

func TestStoredCommandMakesItsQueueQuorum(t *testing.T) {
	q := describe(t, routes.Options{}, listener.Of[storedCommands](), listener.Of[commands]()).Queues[0]
	equal(t, "queue", []any{q.Carries, q.Kind, len(q.Retry)}, []any{contract.Command, bus.Quorum, 0})
}

func TestTemporaryQueue(t *testing.T) {
	q := describe(t, routes.Options{Declared: set("q", "durable=false")}, listener.Of[plain]()).Queues[0]
	equal(t, "queues", q.Topology.Queues, []bus.Queue{
		{Name: "q", Kind: bus.Classic, Temporary: true, Front: "q.quarantine", Marks: "q.marks", Bindings: bound("nijn", "order.placed")},
		{Name: "q.error", Kind: bus.Quorum}, {Name: "q.quarantine", Kind: bus.Quorum}, {Name: "q.marks", Kind: bus.Quorum, Ordered: true},
	})
	equal(t, "retries", []any{q.InPlace, len(q.Retry)}, []any{true, 3})
	equal(t, "ordered is in place", describe(t, routes.Options{Declared: set("q", "ordered=true")}, listener.Of[plain]()).Queues[0].InPlace, true)
}

func TestQueuePerInstance(t *testing.T) {
	type cache struct {
		_ listener.Queue `queue:"q" instance:"true"`
		_ listener.Topic[Placed]
		on[Placed]
	}
	a, b := describe(t, routes.Options{}, listener.Of[cache]()).Queues[0], describe(t, routes.Options{}, listener.Of[cache]()).Queues[0]
	if a.Name == b.Name || !strings.HasPrefix(a.Name, "q.") || a.Base != "q" {
		t.Errorf("names = %q and %q with base %q, want two names that start with the base q", a.Name, b.Name, a.Base)
	}
	equal(t, "queues", a.Topology.Queues, []bus.Queue{
		{Name: a.Name, Kind: bus.Classic, Temporary: true, Private: true, Bindings: bound("nijn", "order.placed")}, {Name: "q.error", Kind: bus.Quorum},
	})
}

func TestQueueWithoutAcknowledgements(t *testing.T) {
	q := describe(t, routes.Options{Declared: set("tax", "ack=false")}, listener.Of[tasks]()).Queues[0]
	equal(t, "queue", []any{q.NoAck, len(q.Retry), q.Topology.Queues}, []any{true, 0, []bus.Queue{{Name: "tax", Kind: bus.Quorum}}})
}

func TestLongestNamesFitBehindAPrefix(t *testing.T) {
	type longest struct {
		_ listener.Queue `queue:"qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq"`
		_ listener.Topic[Placed]
		on[Placed]
	}
	name, prefix := strings.Repeat("q", 180), strings.Repeat("p", 50)+"."
	for _, settings := range []string{"retry=2591999999ms", "instance=true"} {
		d := set(name, settings)
		d.Exchanges, d.Queues[0].Bindings = exchanges(name, bus.Topic), bound(name, "#")
		topology := describe(t, routes.Options{Declared: d}, listener.Of[longest]()).Queues[0].Topology
		for i := range topology.Queues {
			topology.Queues[i].Name = prefix + topology.Queues[i].Name
		}
		topology.Exchanges[1].Name = prefix + topology.Exchanges[1].Name
		if err := topology.Check(); err != nil {
			t.Errorf("with %s: %v", settings, err)
		}
	}
}

func TestMistakesInQueueSettings(t *testing.T) {
	event, task, stored := defs(listener.Of[plain]()), defs(listener.Of[tasks]()), defs(listener.Of[storedCommands]())
	type moved struct {
		_ listener.Task[Resize] `queue:"q"`
		on[Resize]
	}
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"temporary quorum", event, set("q", "durable=false kind=quorum"), "a quorum queue cannot be"},
		{"quorum per instance", event, set("q", "instance=true kind=quorum"), "a quorum queue cannot be"},
		{"durable per instance", event, set("q", "instance=true durable=true"), "cannot be durable"},
		{"tasks per instance", task, set("tax", "instance=true"), "could know its name"},
		{"retry without ack", event, set("q", "ack=false retry=1s"), "nothing on it is retried"},
		{"order without ack", event, set("q", "ack=false ordered=true"), "remove ack or ordered"},
		{"ordered workers", event, set("q", "concurrency=2 ordered=true"), "one message at a time"},
		{"stored without ack", stored, set("tax", "ack=false"), "could lose a command"},
		{"stored but temporary", stored, set("tax", "durable=false"), "could lose a command"},
		{"stored with retry", stored, set("tax", "retry=1s"), "never retried"},
		{"long hold", event, set("q", "durable=false retry=10m,6m"), "is temporary and its retries wait 16m0s"},
		{"long ordered hold", event, set("q", "ordered=true retry=1h"), "is ordered and its retries wait"},
		{"events and tasks", append(defs(listener.Of[moved]()), event...), routes.Declared{}, "for events here, but for tasks"},
		{"Topic of a task", defs(listener.Of[tied[Resize]]()), routes.Declared{}, "write listener.Task[routes_test.Resize]"},
	})
}

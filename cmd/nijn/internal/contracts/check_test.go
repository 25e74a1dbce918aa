package contracts

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/model/description"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type part struct {
	Count int
	Parts []part
}

type placed struct {
	publisher.DomainEvent `topic:"order.placed" name:"Placed"`
	Root                  part
}

type renamed struct {
	publisher.DomainEvent `topic:"order.placed" name:"Ordered,Placed"`
	Root                  part `json:"root"`
}

type retyped struct {
	publisher.DomainEvent `topic:"order.placed" name:"Placed"`
	Root                  struct{ Parts []struct{ Count string } }
}

type keyed struct {
	publisher.DomainEvent `name:"Placed"`
}

func (keyed) RoutingKey() string { return "order.x" }

type cancelled struct {
	publisher.DomainEvent `topic:"order.cancelled"`
}

type ask[R any] struct {
	publisher.DomainCommand[R] `queue:"tax" name:"Ask"`
}

type sends[M any] struct{ _ listener.Sends[M] }

type hears[E any] struct {
	_ listener.Queue    `queue:"orders"`
	_ listener.Topic[E] `topic:"order.*"`
}

func (*hears[E]) On(E) {}

type serves[R any] struct{ _ listener.Command[ask[R]] }

func (*serves[R]) On(ask[R]) (r R) { return r }

type service = *description.Service

func of[L any](t *testing.T) service {
	t.Helper()
	s, err := hostbuilder.New().AddListeners(listener.Of[L]()).Describe()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func with(s service, change func(service)) service { change(s); return s }

func failing(s service) { s.Errors = []description.Error{{Name: "tax.Unknown"}} }

func expect(t *testing.T, found findings, want []string) {
	t.Helper()
	if len(found) != len(want) {
		t.Fatalf("findings = %q, want %q", found, want)
	}
	for i, f := range found {
		if !strings.Contains(f.Cause, want[i]) {
			t.Errorf("finding = %q, want it to contain %q", f.Cause, want[i])
		}
	}
}

type pairCase struct {
	name string
	a, b service
	want []string
}

func TestCheck(t *testing.T) {
	for _, tc := range []pairCase{
		{"agreed", of[sends[placed]](t), of[hears[placed]](t), nil},
		{"renamed", of[sends[placed]](t), of[hears[renamed]](t), nil},
		{"raw", of[sends[placed]](t), of[hears[bus.Message]](t), nil},
		{"keyed", of[sends[keyed]](t), of[hears[placed]](t), nil},
		{"integer as number", of[sends[ask[float64]]](t), of[serves[int]](t), nil},
		{"other event", of[sends[cancelled]](t), of[hears[placed]](t), []string{"no handler takes it", `nobody publishes "Placed"`}},
		{"field type", of[sends[placed]](t), of[hears[retyped]](t), []string{"field Root.Parts[].Count"}},
		{"result type", of[sends[ask[int]]](t), of[serves[float64]](t), []string{"writes number"}},
		{"other prefix", of[sends[ask[int]]](t), with(of[serves[int]](t), func(s service) { s.Prefix = "x" }), []string{"nobody serves"}},
		{"unknown error", of[sends[ask[int]]](t), with(of[serves[int]](t), failing), []string{`error "tax.Unknown"`}},
	} {
		t.Run(tc.name, func(t *testing.T) { expect(t, check([]service{tc.a, tc.b}), tc.want) })
	}
}

func TestBreaking(t *testing.T) {
	for _, tc := range []pairCase{
		{"same", of[serves[part]](t), of[serves[part]](t), nil},
		{"renamed", of[sends[placed]](t), of[sends[renamed]](t), nil},
		{"unsubscribed", of[hears[placed]](t), of[serves[int]](t), nil},
		{"command gone", of[serves[int]](t), of[hears[placed]](t), []string{"no longer served"}},
		{"event gone", of[sends[placed]](t), of[sends[cancelled]](t), []string{"no longer sent"}},
		{"field gone", of[sends[placed]](t), of[sends[keyed]](t), []string{"field Root: it is gone"}},
		{"result type", of[serves[int]](t), of[serves[string]](t), []string{"was integer, and is string"}},
		{"error gone", with(of[serves[int]](t), failing), of[serves[int]](t), []string{`"tax.Unknown" is gone`}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var found findings
			found.breaking(tc.a, tc.b)
			expect(t, found, tc.want)
		})
	}
}

func TestAsyncAPIReferencesResolve(t *testing.T) {
	text, _ := json.Marshal(asyncAPI(of[serves[part]](t), "1"))
	var root object
	if err := json.Unmarshal(text, &root); err != nil {
		t.Fatal(err)
	}
	refs := regexp.MustCompile(`"\$ref":"#/([^"]+)"`).FindAllStringSubmatch(string(text), -1)
	if len(refs) < 3 {
		t.Fatalf("want references to two channels and a recursive type, in %s", text)
	}
	for _, ref := range refs {
		at := root
		for key := range strings.SplitSeq(ref[1], "/") {
			if at, _ = at[key].(object); at == nil {
				t.Fatalf("%s leads nowhere, in %s", ref[0], text)
			}
		}
	}
}

func TestLabelsStayText(t *testing.T) {
	if got, want := asText("a\"]<b>#\n`"), `"a#34;#93;#60;b#62;#35;#10;#96;"`; got != want {
		t.Errorf("label = %s, want %s", got, want)
	}
}

type reconcile struct {
	publisher.DomainTask `queue:"books"`
}

type books struct {
	_ listener.Task[reconcile] `name:"Nightly" cron:"0 2 * * *" zone:"Europe/Amsterdam"`
}

func (*books) On(reconcile) {}

func TestACronJobSendsItsTask(t *testing.T) {
	s := of[books](t)
	expect(t, check([]service{s}), nil)
	if edges := draw([]service{s}).Edges; len(edges) != 2 || edges[0].Label != "Nightly at 0 2 * * * Europe/Amsterdam" || edges[0].To != edges[1].From {
		t.Errorf("edges = %v, want the ticks into the queue that the service reads", edges)
	}
	s.Consumes = nil
	expect(t, check([]service{s}), []string{`nobody serves the task "Nightly", sent to queue "books"`})
}

package routes_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

func describe(t *testing.T, o routes.Options, d ...listener.Definition) *routes.Service {
	t.Helper()
	s, found := routes.Describe(d, o)
	if len(found) > 0 {
		t.Fatal(found)
	}
	return s
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func handlerNames(q *routes.Queue) (names []string) {
	for _, h := range q.Handlers {
		names = append(names, h.Name)
	}
	return names
}

func TestEventQueue(t *testing.T) {
	type Billing struct {
		_ listener.Queue              `queue:"billing" retry:"1.5s,60s,1m,2h,90s" scope:"message"`
		_ listener.Topic[bus.Message] `topic:"#" method:"Second"`
		_ listener.Topic[*Placed]
		_ listener.Topic[Placed] `topic:"order.*,order.placed,#"`
		on[Placed]
		both[bus.Message]
	}
	q := describe(t, routes.Options{}, listener.Of[*Billing]()).Queues[0]
	delay := func(name string, d time.Duration) bus.Queue {
		return bus.Queue{Name: name, Kind: bus.Quorum, Delay: d, Target: "billing"}
	}
	equal(t, "topology", q.Topology, bus.Topology{
		Exchanges: []bus.Exchange{{Name: "nijn", Kind: bus.Topic}},
		Queues: []bus.Queue{
			{Name: "billing", Kind: bus.Quorum, Front: "billing.quarantine", Marks: "billing.marks", Bindings: []bus.Binding{
				{Exchange: "nijn", Pattern: "#"}, {Exchange: "nijn", Pattern: "order.placed"}, {Exchange: "nijn", Pattern: "order.*"},
			}},
			{Name: "billing.error", Kind: bus.Quorum},
			{Name: "billing.quarantine", Kind: bus.Quorum},
			{Name: "billing.marks", Kind: bus.Quorum, Ordered: true},
			delay("billing.retry.1500ms", 1500*time.Millisecond), delay("billing.retry.1m", time.Minute),
			delay("billing.retry.2h", 2*time.Hour), delay("billing.retry.90s", 90*time.Second),
		},
	})
	equal(t, "concurrency, prefetch, retries", []int{q.Concurrency, q.Prefetch, len(q.Retry)}, []int{1, 0, 5})
	var got []routes.Handler
	for _, h := range q.Handlers {
		equal(t, "receiver", h.Method.Type.In(0), reflect.PointerTo(h.Listener.Type))
		h.Method, h.Listener = reflect.Method{}, nil
		got = append(got, *h)
	}
	equal(t, "handlers", got, []routes.Handler{{
		Name: "routes_test.Billing.Second", PerMessage: true, Message: reflect.TypeFor[bus.Message](), Raw: true,
		Patterns: []string{"#"}, ByPointer: true,
		Kind: contract.Event, Exchange: "nijn", Bindings: bound("nijn", "#"),
	}, {
		Name: "routes_test.Billing.On", PerMessage: true, Message: reflect.TypeFor[Placed](), Names: []string{"Placed"},
		Patterns: []string{"order.placed", "order.*", "#"}, TakesContext: true, ReturnsError: true,
		Kind: contract.Event, Exchange: "nijn", Bindings: bound("nijn", "order.placed", "order.*", "#"),
	}})
}

func TestSharedQueue(t *testing.T) {
	type quiet struct {
		_ listener.Queue `queue:"q"`
		_ listener.Topic[Placed]
		on[Placed]
	}
	type agrees struct {
		_ listener.Queue `queue:"q" retry:"1m" kind:"quorum"`
		_ listener.Topic[Placed]
		on[Placed]
	}
	o := routes.Options{QueueKind: bus.Classic}
	q := describe(t, o, listener.Of[quiet]()).Queues[0]
	equal(t, "default kind", q.Kind, bus.Classic)
	equal(t, "default retry", q.Retry, []time.Duration{time.Second, 10 * time.Second, time.Minute})

	q = describe(t, o, listener.Of[quiet](), listener.Of[events](), listener.Of[agrees]()).Queues[0]
	equal(t, "settings", []any{q.Kind, q.Concurrency, q.Retry}, []any{bus.Quorum, 4, []time.Duration{time.Minute}})
	equal(t, "handlers", handlerNames(q), []string{"routes_test.quiet.On", "routes_test.events.On", "routes_test.agrees.On"})
}

func TestNoRetry(t *testing.T) {
	type once struct {
		_ listener.Queue `queue:"q" retry:"none"`
		_ listener.Topic[Placed]
		on[Placed]
	}
	q := describe(t, routes.Options{}, listener.Of[once]()).Queues[0]
	equal(t, "retries and queues", []int{len(q.Retry), len(q.Topology.Queues)}, []int{0, 4})
}

func TestCommandQueues(t *testing.T) {
	type pings struct {
		_ listener.Queue `scope:"message"`
		_ listener.Command[Ping]
		onPing
	}
	type moved struct {
		_ listener.Queue        `queue:"other" prefetch:"5"`
		_ listener.Command[Tax] `queue:"other" name:"A,B" kind:"quorum" scope:"message"`
		answer[Tax]
	}
	s := describe(t, routes.Options{QueueKind: bus.Quorum}, listener.Of[commands](), listener.Of[pings](), listener.Of[moved]())
	tax, other := s.Queues[0], s.Queues[1]
	equal(t, "tax", []any{tax.Name, tax.Kind, tax.Concurrency, len(tax.Retry), len(tax.Topology.Exchanges)}, []any{"tax", bus.Classic, 32, 0, 0})
	equal(t, "other", []any{other.Name, other.Kind, other.Concurrency, other.Prefetch}, []any{"other", bus.Quorum, 5, 5})
	summary := func(h *routes.Handler) []any { return []any{h.Names, h.PerMessage, h.ReturnsResult, h.ReturnsError} }
	equal(t, "Tax", summary(tax.Handlers[0]), []any{[]string{"Tax"}, false, true, true})
	equal(t, "Ping", summary(tax.Handlers[1]), []any{[]string{"Ping"}, true, false, false})
	equal(t, "renamed Tax", summary(other.Handlers[0]), []any{[]string{"A", "B"}, true, true, true})
}

type sender interface{ Send(bus.Message) }

type base struct {
	Port int `inject:"port" json:"port"`
}

// Peer is a listener that another one depends on.
type Peer struct{ commands }

type injected struct {
	events
	base
	sender
	*Peer `inject:""`
}

func newInjected(s sender) (*injected, error) { return &injected{sender: s}, nil }

func TestInjection(t *testing.T) {
	s := describe(t, routes.Options{}, listener.OfFunc(newInjected), listener.OfFunc(newInjected))
	equal(t, "listeners, queues, handlers", []int{len(s.Listeners), len(s.Queues), len(s.Queues[0].Handlers)}, []int{1, 1, 1})
	equal(t, "constructor", s.Listeners[0].Constructor.Type(), reflect.TypeOf(newInjected))
	equal(t, "fields", s.Listeners[0].Fields, []routes.Field{
		{Name: "Port", Index: []int{1, 0}, Type: reflect.TypeFor[int](), Named: "port"},
		{Name: "Peer", Index: []int{3}, Type: reflect.TypeFor[*Peer]()},
	})
}

type generic[A, B any] struct{ events }

func TestNamesAreUniqueAndHaveNoCommas(t *testing.T) {
	type twin struct{ events }
	first := listener.Of[twin]()
	{
		type twin struct{ events }
		s := describe(t, routes.Options{}, listener.Of[generic[bus.Message, int]](), first, listener.Of[twin]())
		path := reflect.TypeFor[twin]().PkgPath()
		equal(t, "handlers", handlerNames(s.Queues[0]),
			[]string{"routes_test.generic[bus.Message;int].On", path + ".twin.On", path + ".twin#2.On"})
	}
}

func bound(exchange string, patterns ...string) (bindings []bus.Binding) {
	for _, p := range patterns {
		bindings = append(bindings, bus.Binding{Exchange: exchange, Pattern: p})
	}
	return bindings
}

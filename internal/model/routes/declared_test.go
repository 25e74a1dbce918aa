package routes_test

import (
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type (
	Flushed struct {
		publisher.DomainEvent `exchange:"cache"`
	}
	subscriber[E any] struct {
		_ listener.Queue `queue:"q"`
		_ listener.Topic[E]
		on[E]
	}
)

func exchanges(name string, kind bus.ExchangeKind) []routes.DeclaredExchange {
	return []routes.DeclaredExchange{{Where: "file", Exchange: bus.Exchange{Name: name, Kind: kind}}}
}

// binding declares the exchange "cache", and binds a queue.
func binding(kind bus.ExchangeKind, queue, exchange, pattern string) routes.Declared {
	return routes.Declared{
		Exchanges: exchanges("cache", kind),
		Queues:    []routes.DeclaredQueue{{Where: "file", Name: queue, Bindings: bound(exchange, pattern)}},
	}
}

func TestFanoutNeedsNoTopic(t *testing.T) {
	type moved struct {
		_ listener.Queue         `queue:"q"`
		_ listener.Topic[Placed] `exchange:"cache"`
		on[Placed]
	}
	o := routes.Options{Declared: routes.Declared{Exchanges: exchanges("cache", "Fanout")}}
	q := describe(t, o, listener.Of[subscriber[Flushed]](), listener.Of[moved]()).Queues[0]
	for _, h := range q.Handlers {
		equal(t, h.Name, []any{h.Exchange, h.Patterns}, []any{"cache", []string{"#"}})
	}
	equal(t, "exchanges", q.Topology.Exchanges, []bus.Exchange{{Name: "cache", Kind: bus.Fanout}})
	equal(t, "bindings", q.Topology.Queues[0].Bindings, bound("cache", "#"))
}

func TestDeclaredBindingsReachHandlersWithoutATopicTag(t *testing.T) {
	type tagged struct {
		_ listener.Queue         `queue:"q"`
		_ listener.Topic[Placed] `topic:"mine"`
		on[Placed]
	}
	o := routes.Options{Declared: binding(bus.Direct, "q", "cache", "a")}
	q := describe(t, o, listener.Of[subscriber[Untagged]](), listener.Of[plain](), listener.Of[tagged]()).Queues[0]
	var got [][]any
	for _, h := range q.Handlers {
		got = append(got, []any{h.Exchange, h.Patterns})
	}
	equal(t, "handlers", got, [][]any{{"cache", []string{"a"}}, {"nijn", []string{"order.placed", "a"}}, {"nijn", []string{"mine"}}})
	equal(t, "bindings", q.Topology.Queues[0].Bindings, append(bound("cache", "a"), bound("nijn", "order.placed", "mine")...))
	equal(t, "exchanges", q.Topology.Exchanges, []bus.Exchange{{Name: "cache", Kind: bus.Direct}, {Name: "nijn", Kind: bus.Topic}})
}

func TestWorkQueueCanBeBound(t *testing.T) {
	q := describe(t, routes.Options{Declared: binding(bus.Fanout, "tax", "cache", "")}, listener.Of[tasks]()).Queues[0]
	equal(t, "bindings and exchanges", []any{q.Topology.Queues[0].Bindings, len(q.Topology.Exchanges)}, []any{bound("cache", "#"), 1})
}

func TestDeclaredSettingsOverrideByKey(t *testing.T) {
	d := set("q", "concurrency=2 prefetch=9")
	d.Queues = append(d.Queues, set("q", "concurrency=8").Queues...)
	q := describe(t, routes.Options{Declared: d}, listener.Of[events]()).Queues[0]
	equal(t, "concurrency, prefetch, retries", []int{q.Concurrency, q.Prefetch, len(q.Retry)}, []int{8, 9, 1})
	equal(t, "no retries", len(describe(t, routes.Options{Declared: set("q", "retry=none")}, listener.Of[events]()).Queues[0].Retry), 0)
}

func TestUnconsumedQueueIsDeclaredAsItsListenerWould(t *testing.T) {
	for _, settings := range []string{"", "ordered=true", "durable=false", "kind=classic concurrency=3"} {
		o := routes.Options{Declared: binding("", "q", "", "order.placed")}
		o.Declared.Queues[0].Settings = values(settings)
		s := describe(t, o, listener.Of[plain]())
		equal(t, "unconsumed with a listener", len(s.Unconsumed.Queues), 0)
		want := s.Queues[0].Topology.Queues[0]
		want.Front, want.Marks, want.Lock = "", "", ""
		equal(t, settings, describe(t, o).Unconsumed, bus.Topology{
			Exchanges: []bus.Exchange{{Name: "cache", Kind: bus.Topic}, {Name: "nijn", Kind: bus.Topic}}, Queues: []bus.Queue{want},
		})
	}
}

func TestMistakesInDeclarations(t *testing.T) {
	event := defs(listener.Of[plain]())
	only := func(name string, kind bus.ExchangeKind) routes.Declared {
		return routes.Declared{Exchanges: exchanges(name, kind)}
	}
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"event's exchange", defs(listener.Of[subscriber[Flushed]]()), only("caches", bus.Fanout), `the nearest is "caches"`},
		{"binding's exchange", event, binding(bus.Fanout, "q", "cahce", ""), `the nearest is "cache"`},
		{"exchange kind", nil, only("cache", "fanuot"), `write "fanout"`},
		{"nameless exchange", nil, only("", bus.Topic), "name is empty"},
		{"reserved exchange", nil, only("amq.x", bus.Topic), "keeps for itself"},
		{"own exchange", nil, only("nijn", bus.Direct), "it is the bus's own"},
		{"own exchange's flags", nil, routes.Declared{Exchanges: []routes.DeclaredExchange{{Exchange: bus.Exchange{Name: "nijn", AutoDelete: true}}}}, "it is the bus's own"},
		{"no pattern", event, binding(bus.Topic, "q", "cache", ""), "has no pattern"},
		{"bad pattern", event, binding(bus.Topic, "q", "", "a*"), "mixes a wildcard"},
		{"direct wildcard", event, binding(bus.Direct, "q", "cache", "#"), "has a wildcard"},
		{"nameless queue", nil, set("", ""), "file: queue is empty"},
		{"bad value", event, set("q", "prefetch=ten"), `file: prefetch is "ten"`},
		{"unknown key", event, set("q", "prefech=1"), `rename "prefech" to "prefetch"`},
		{"prefetch below the tag's concurrency", defs(listener.Of[events]()), set("q", "prefetch=2"), "file: prefetch is 2, below"},
		{"misspelt queue", event, set("qq", "concurrency=2"), `the nearest is "q"`},
		{"nobody's instance", nil, set("q", "instance=true"), "no listener reads it"},
		{"side queue", event, set("q.error", ""), "has the name of a side queue"},
	})
}

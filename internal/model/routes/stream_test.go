package routes_test

import (
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

const day = 24 * time.Hour

func streamOf(t *testing.T, settings string) *routes.Queue {
	t.Helper()
	q := describe(t, routes.Options{Declared: set("q", "kind=stream "+settings)}, listener.Of[plain]()).Queues[0]
	if err := q.Topology.Check(); err != nil {
		t.Error(err)
	}
	return q
}

func TestStreamRetriesReturnBesideIt(t *testing.T) {
	q := streamOf(t, "retry=1s,1s retention=30d")
	equal(t, "returns", q.Returns, "q.retry")
	equal(t, "queues", q.Topology.Queues, []bus.Queue{
		{Name: "q", Kind: bus.Stream, Position: "q.position", Marks: "q.marks", Bindings: bound("nijn", "order.placed"), Retention: bus.Retention{MaxAge: 30 * day, MaxBytes: 10 << 30}},
		{Name: "q.position", Kind: bus.Quorum, Ordered: true},
		{Name: "q.error", Kind: bus.Quorum},
		{Name: "q.marks", Kind: bus.Quorum, Ordered: true},
		{Name: "q.retry", Kind: bus.Quorum, Front: "q.quarantine"},
		{Name: "q.quarantine", Kind: bus.Quorum},
		{Name: "q.retry.1s", Kind: bus.Quorum, Delay: time.Second, Target: "q.retry"},
	})
}

func TestAStreamWithNoDelayQueuesStillHasAWayBack(t *testing.T) {
	for settings, inPlace := range map[string]bool{"retry=none": false, "ordered=true": true, "ordered=true prefetch=50": true} {
		q := streamOf(t, settings)
		main := q.Topology.Queues[0]
		equal(t, settings, []any{q.Returns, q.InPlace, q.Concurrency, q.Prefetch == 1, main.Ordered, len(q.Topology.Queues), main.Retention},
			[]any{"q.retry", inPlace, 1, false, false, 5, bus.Retention{MaxAge: 7 * day, MaxBytes: 10 << 30}})
	}
}

func TestUnreadStreamHasNoSideQueues(t *testing.T) {
	unread := describe(t, routes.Options{Declared: set("log", "kind=stream retention=1GiB")}).Unconsumed
	equal(t, "queues", unread.Queues, []bus.Queue{{Name: "log", Kind: bus.Stream, Retention: bus.Retention{MaxAge: 7 * day, MaxBytes: 1 << 30}}})
	equal(t, "check", unread.Check(), error(nil))
}

func TestMistakesInStreams(t *testing.T) {
	event := defs(listener.Of[plain]())
	clash := set("q", "kind=stream")
	clash.Queues = append(clash.Queues, routes.DeclaredQueue{Where: "file", Name: "q.position"})
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"tasks", defs(listener.Of[tasks]()), set("tax", "kind=stream"), "would run its tasks or commands again"},
		{"commands", defs(listener.Of[commands]()), set("tax", "kind=stream"), "would run its tasks or commands again"},
		{"temporary", event, set("q", "kind=stream durable=false"), "a stream cannot be"},
		{"per instance", event, set("q", "kind=stream instance=true"), "a stream cannot be"},
		{"no ack", event, set("q", "kind=stream ack=false"), "keeps its place"},
		{"ordered workers", event, set("q", "kind=stream ordered=true concurrency=2"), "one message at a time"},
		{"retention alone", event, set("q", "retention=1d"), "is no stream"},
		{"side queue", event, clash, "name of a side queue"},
	})
}

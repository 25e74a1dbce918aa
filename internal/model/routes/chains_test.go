package routes_test

import (
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
)

type (
	check struct {
		_ listener.Command[Tax] `step:"1" onerror:"continue"`
		on[Tax]
	}
	price struct {
		_ listener.Command[Tax] `step:"2"`
		answer[Tax]
	}
	early struct {
		_ listener.Queue         `queue:"q"`
		_ listener.Topic[Placed] `step:"2" method:"Second"`
		_ listener.Topic[Placed] `step:"1" method:"First"`
		both[Placed]
	}
	elsewhere struct {
		_ listener.Queue `queue:"other"`
		_ listener.Topic[Placed]
		on[Placed]
	}
)

// steps declares handlers: a name and then its settings, for each.
func steps(entries ...string) (d routes.Declared) {
	for i := 0; i < len(entries); i += 2 {
		d.Handlers = append(d.Handlers, routes.DeclaredHandler{Where: "file", Name: entries[i], Settings: values(entries[i+1])})
	}
	return d
}

func TestIndependentHandlersComeBeforeTheChain(t *testing.T) {
	q := describe(t, routes.Options{}, listener.Of[early](), listener.Of[plain]()).Queues[0]
	equal(t, "handlers", handlerNames(q), []string{"routes_test.plain.On", "routes_test.early.First", "routes_test.early.Second"})
}

func TestOnlyTheLastStepNeedsAResult(t *testing.T) {
	hs := describe(t, routes.Options{}, listener.Of[price](), listener.Of[check]()).Queues[0].Handlers
	summary := func(h *routes.Handler) []any { return []any{h.Step, h.Continue, h.ReturnsResult} }
	equal(t, "steps", [][]any{summary(hs[0]), summary(hs[1])}, [][]any{{1, true, false}, {2, false, true}})
}

func TestDeclaredStepsOverrideTagsAndEachOther(t *testing.T) {
	d := steps("EARLY.first", "step=9 onerror=Continue", "routes_test.early.First", "step=3")
	h := describe(t, routes.Options{Declared: d}, listener.Of[early]()).Queues[0].Handlers[1]
	equal(t, "last", []any{h.Method.Name, h.Step, h.Continue}, []any{"First", 3, true})

	q := describe(t, routes.Options{Declared: steps("commands.Answer", "step=3")}, listener.Of[commands](), listener.Of[price]()).Queues[0]
	equal(t, "handlers", handlerNames(q), []string{"routes_test.price.Answer", "routes_test.commands.Answer"})
}

func TestEachQueueMayHaveAWholeChain(t *testing.T) {
	type second struct{ elsewhere }
	d := steps("elsewhere.On", "step=2", "second.On", "step=1")
	s := describe(t, routes.Options{Declared: d}, listener.Of[early](), listener.Of[elsewhere](), listener.Of[second]())
	equal(t, "handlers", handlerNames(s.Queues[1]), []string{"routes_test.second.On", "routes_test.elsewhere.On"})
}

func TestMistakesInChains(t *testing.T) {
	type moreTasks struct{ tasks }
	type raw struct {
		_ listener.Queue              `queue:"q"`
		_ listener.Topic[bus.Message] `topic:"#" step:"1"`
		on[bus.Message]
	}
	type twice struct {
		price
		_ listener.Command[Tax] `step:"3"`
	}
	type badStep struct {
		_ listener.Command[Tax] `step:"first" onerror:"stop"`
		on[Tax]
	}
	event, command := defs(listener.Of[early](), listener.Of[elsewhere]()), defs(listener.Of[check](), listener.Of[price]())
	twins := defs(listener.Of[plain]())
	type plain struct{ events }
	twins = append(twins, listener.Of[plain]())
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"same step for an event", event, steps("early.First", "step=2"), "both have step 2"},
		{"same step for a command", command, steps("check.On", "step=2"), "both have step 2"},
		{"same step as a raw handler", defs(listener.Of[early](), listener.Of[raw]()), steps(), "both have step 1"},
		{"one without a step", defs(listener.Of[price](), listener.Of[commands]()), steps(), `command "Tax" has two handlers`},
		{"two for a task", defs(listener.Of[tasks](), listener.Of[moreTasks]()), steps(), `task "Resize" has two handlers`},
		{"onerror alone", event, steps("elsewhere.On", "onerror=stop"), "has onerror but no step"},
		{"across queues", event, steps("elsewhere.On", "step=3"), "a chain cannot span queues"},
		{"last without a result", command, steps("check.On", "step=3"), "method On has the wrong result type"},
		{"two steps for one method", defs(listener.Of[twice]()), steps(), `has both step:"2" and step:"3"`},
		{"bad step tag", defs(listener.Of[badStep](), listener.Of[price]()), steps(), `step is "first", not a number`},
		{"step zero", event, steps("early.First", "step=0"), "out of range"},
		{"bad onerror", event, steps("early.First", "onerror=continuee"), `write "continue"`},
		{"unknown handler", event, steps("early.Frist", "step=1"), `the nearest is "early.First"`},
		{"ambiguous handler", twins, steps("plain.On", "step=1"), "fits several handlers"},
	})
}

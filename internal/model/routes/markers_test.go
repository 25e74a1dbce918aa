package routes_test

import (
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/listener"
)

func TestMistakesInFields(t *testing.T) {
	eachHasOneMistake(t, []mistakeCase{
		{"misspelt key", defs(listener.Of[struct {
			_ listener.Queue `qeue:"q"`
			_ listener.Topic[Placed]
			on[Placed]
		}]()), `listener.Queue: unknown tag key "qeue"`},
		{"bad queue of a command", defs(listener.Of[struct {
			_ listener.Command[Homeless] `queue:"amq.x"`
			answer[Homeless]
		}]()), `listener.Command[Homeless]: queue starts with "amq."`},
		{"bad pattern", defs(listener.Of[struct {
			_ listener.Queue        `queue:"q"`
			_ listener.Topic[Keyed] `topic:"a*"`
			on[Keyed]
		}]()), `listener.Topic[Keyed]: topic is not valid`},
		{"mistake in the message", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Misspelt]
			on[Misspelt]
		}]()), `Misspelt, publisher.DomainEvent: unknown tag key "topik"`},
		{"Topic without Queue", defs(listener.Of[struct {
			_ listener.Topic[Placed]
			_ listener.Topic[Placed] `topic:"b"`
			on[Placed]
		}]()), `has a Topic marker but no Queue marker`},
		{"Queue without a name", defs(listener.Of[struct {
			_ listener.Queue `concurrency:"2"`
			_ listener.Topic[Placed]
			on[Placed]
		}]()), `names no queue for the listener's events`},
		{"settings without a name", defs(listener.Of[struct {
			_ listener.Queue `concurrency:"2"`
			commands
		}]()), `may carry only scope`},
		{"unused Queue", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			commands
		}]()), `nothing uses the Queue marker`},
		{"only a Queue", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
		}]()), `nothing uses the Queue marker`},
		{"two Queues", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			events
		}]()), `a second Queue marker`},
		{"marker by pointer", defs(listener.Of[struct {
			_ *listener.Command[Tax]
			answer[Tax]
		}]()), `the marker is a pointer`},
		{"markers behind a nil pointer", defs(listener.Of[struct {
			*events
		}]()), `events: the struct is embedded by pointer`},
		{"Topic of a command", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Tax]
			answer[Tax]
		}]()), `write listener.Command[routes_test.Tax]`},
		{"Command of an event", defs(listener.Of[struct {
			_ listener.Command[Placed]
			on[Placed]
		}]()), `is an event, not a command`},
		{"Command of no message", defs(listener.Of[struct {
			_ listener.Command[bus.Message]
		}]()), `bus.Message is not a message`},
		{"raw without patterns", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[bus.Message]
			on[bus.Message]
		}]()), `no pattern, and a raw handler`},
		{"keyed without patterns", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Keyed]
			on[Keyed]
		}]()), `no pattern, and the event's key varies`},
		{"no topic anywhere", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Untagged]
			on[Untagged]
		}]()), `no pattern, and the event has no topic tag`},
		{"no queue anywhere", defs(listener.Of[struct {
			_ listener.Command[Homeless]
			answer[Homeless]
		}]()), `neither the marker nor the command names a queue`},
		{"no method", defs(listener.Of[struct {
			_ listener.Command[Tax]
		}]()), `add one, such as Handle(context.Context, routes_test.Tax) (int, error)`},
		{"method of another message", defs(listener.Of[struct {
			_ listener.Command[Tax] `method:"Ping"`
			answer[Tax]
			onPing
		}]()), `method is "Ping", which does not take a routes_test.Tax`},
		{"misspelt method key", defs(listener.Of[struct {
			_ listener.Queue         `queue:"q"`
			_ listener.Topic[Placed] `metod:"First"`
			both[Placed]
		}]()), `rename "metod" to "method"`},
		{"extra parameter", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Placed]
			extraArgument
		}]()), `have: On(routes_test.Placed, int)`},
		{"context last", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Placed]
			contextLast
		}]()), `method On has the wrong parameters`},
		{"event with a result", defs(listener.Of[struct {
			_ listener.Queue `queue:"q"`
			_ listener.Topic[Placed]
			answer[Placed]
		}]()), `declare it as Answer(context.Context, routes_test.Placed) error`},
		{"command without its result", defs(listener.Of[struct {
			_ listener.Command[Tax]
			on[Tax]
		}]()), `method On has the wrong result type`},
		{"command with another result", defs(listener.Of[struct {
			_ listener.Command[Ping]
			answer[Ping]
		}]()), `method Answer has the wrong result type`},
		{"two scopes", defs(listener.Of[struct {
			_ listener.Queue        `scope:"message"`
			_ listener.Command[Tax] `scope:"singleton"`
			answer[Tax]
		}]()), `the Queue marker sets "message"`},
		{"retry on a command", defs(listener.Of[struct {
			_ listener.Command[Tax] `retry:"1s"`
			answer[Tax]
		}]()), `answered, never retried`},
		{"retry on a command queue", defs(listener.Of[struct {
			_ listener.Queue `queue:"tax" retry:"1s"`
			commands
		}]()), `listener.Queue: retry is set, but queue "tax" carries commands`},
		{"two settings", defs(listener.Of[events](), listener.Of[struct {
			_ listener.Queue `queue:"q" retry:"none"`
			_ listener.Topic[Placed]
			on[Placed]
		}]()), `queue "q" is declared in two ways: retry:"none" here, but retry:"1m" at routes_test.events, listener.Queue`},
		{"prefetch below another's concurrency", defs(listener.Of[events](), listener.Of[struct {
			_ listener.Queue `queue:"q" prefetch:"3"`
			_ listener.Topic[Placed]
			on[Placed]
		}]()), `prefetch is 3, below the concurrency of 4`},
		{"events and commands", defs(listener.Of[events](), listener.Of[struct {
			_ listener.Command[Tax] `queue:"q" concurrency:"9"`
			answer[Tax]
		}]()), `declared in two ways: for commands here, but for events`},
		{"two handlers", defs(listener.Of[commands](), listener.Of[struct {
			commands
		}]()), `command "Tax" has two handlers on queue "tax"`},
		{"two types with one name", defs(listener.Of[commands](), listener.Of[struct {
			_ listener.Command[Ping] `name:"Ping,Tax"`
			onPing
		}]()), `two types go by the name "Tax" on queue "tax"`},
		{"side queue", defs(listener.Of[events](), listener.Of[struct {
			_ listener.Command[Tax] `queue:"q.retry.1m"`
			answer[Tax]
		}]()), `queue "q.retry.1m" has the name of a side queue of "q"`},
		{"unexported inject", defs(listener.Of[struct {
			events
			_ int `inject:""`
		}]()), `an unexported field cannot be injected`},
		{"misspelt inject", defs(listener.Of[struct {
			events
			N int `injcet:""`
		}]()), `N: unknown tag key "injcet"`},
		{"fx tag after inject", defs(listener.Of[struct {
			events
			N int `inject:"" optional:"true"`
		}]()), `"optional" has no effect after inject`},
		{"tags on no marker", defs(listener.Of[struct {
			_ struct{} `queue:"q"`
			_ listener.Topic[Placed]
			on[Placed]
		}]()), `"queue" has no effect on a field that is no marker`},
	})
}

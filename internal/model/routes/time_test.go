package routes_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/internal/model/tags"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type Sweep struct {
	publisher.DomainTask `queue:"tax" name:"Sweep,Clean"`
}

type nightly struct {
	_ listener.Task[Sweep] `cron:"30 2 * * *" zone:"Europe/Amsterdam" step:"1"`
	on[Sweep]
}

type afterNightly struct {
	_ listener.Task[Sweep] `step:"2"`
	on[Sweep]
}

type twoQueues struct {
	_ listener.Task[Sweep]
	_ listener.Task[Sweep] `queue:"other"`
	on[Sweep]
}

func forHandler(name string, settings map[string]string) routes.Declared {
	return routes.Declared{Handlers: []routes.DeclaredHandler{{Where: "file", Name: name, Settings: settings}}}
}

func timeouts(q *routes.Queue) (list []time.Duration) {
	for _, h := range q.Handlers {
		list = append(list, h.Timeout)
	}
	return list
}

func TestATimeoutIsTheHandlersWithTheQueuesAsItsDefault(t *testing.T) {
	type flow struct {
		_ listener.Queue         `queue:"q" timeout:"1m" breaker:"5,1m"`
		_ listener.Topic[Placed] `method:"First" timeout:"1s" rate:"10/s"`
		_ listener.Topic[Placed] `method:"Second"`
		_ listener.Topic[Placed] `method:"On" timeout:"none"`
		both[Placed]
		on[Placed]
	}
	q := describe(t, routes.Options{}, listener.Of[flow]()).Queues[0]
	equal(t, "timeouts", timeouts(q), []time.Duration{time.Second, time.Minute, 0})
	equal(t, "rate", q.Rate, tags.Rate{Count: 10, Per: time.Second})
	equal(t, "breaker", q.Breaker, tags.Breaker{Failures: 5, Pause: time.Minute})

	q = describe(t, routes.Options{Declared: set("q", "rate=none breaker=none timeout=none")}, listener.Of[flow]()).Queues[0]
	equal(t, "switched off", []any{q.Rate, q.Breaker, timeouts(q)}, []any{tags.Rate{}, tags.Breaker{}, []time.Duration{0, 0, 0}})
}

func TestACommandHasNoTimeoutBesideATask(t *testing.T) {
	type mixed struct {
		_ listener.Queue `queue:"tax" timeout:"1m"`
		_ listener.Task[Sweep]
		on[Sweep]
		commands
	}
	equal(t, "timeouts", timeouts(describe(t, routes.Options{}, listener.Of[mixed]()).Queues[0]), []time.Duration{time.Minute, 0})
}

func TestAChainHasOneCron(t *testing.T) {
	for _, tc := range []struct {
		name     string
		settings map[string]string
		want     string
		perYear  int
	}{
		{"tags", nil, "tax Sweep 30 2 * * * Europe/Amsterdam", 365},
		{"expression", map[string]string{"cron": "@monthly"}, "tax Sweep @monthly Europe/Amsterdam", 12},
		{"zone", map[string]string{"zone": "UTC"}, "tax Sweep 30 2 * * * UTC", 365},
		{"off", map[string]string{"cron": "none"}, "", 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := routes.Options{Declared: forHandler("afterNightly.On", tc.settings)}
			var got []string
			ticks := 0
			for _, c := range describe(t, o, listener.Of[nightly](), listener.Of[afterNightly]()).Crons {
				equal(t, "message", c.Message, reflect.TypeFor[Sweep]())
				got = append(got, c.Queue, c.Name, c.Expression, c.Zone)
				from := time.Date(2027, time.January, 15, 0, 0, 0, 0, time.UTC)
				for at := c.Next(from); at.Before(from.AddDate(1, 0, 0)); at = c.Next(at) {
					ticks++
				}
			}
			equal(t, "crons", strings.Join(got, " "), tc.want)
			equal(t, "ticks in a year", ticks, tc.perYear)
		})
	}
}

func TestPairsOfTagsThatCannotWork(t *testing.T) {
	type (
		ordered struct {
			_ listener.Task[Sweep] `breaker:"5,1m" ordered:"true"`
			on[Sweep]
		}
		unacknowledged struct {
			_ listener.Task[Sweep] `breaker:"5,1m" ack:"false"`
			on[Sweep]
		}
		rateWithCommands struct {
			_ listener.Task[Sweep] `rate:"1/s"`
			on[Sweep]
			commands
		}
		commandBreaker struct {
			_ listener.Command[Tax] `breaker:"5,1m"`
			answer[Tax]
		}
		commandTimeout struct {
			_ listener.Queue `queue:"tax" timeout:"1s"`
			commands
		}
		commandCron struct {
			_ listener.Command[Tax] `cron:"@daily"`
			answer[Tax]
		}
		loneZone struct {
			_ listener.Task[Sweep] `zone:"UTC"`
			on[Sweep]
		}
		misspeltCron struct {
			_ listener.Task[Sweep] `corn:"@daily" zone:"UTC"`
			on[Sweep]
		}
		perInstance struct {
			_ listener.Task[Sweep] `cron:"@daily" instance:"true"`
			on[Sweep]
		}
		twoCrons struct {
			_ listener.Task[Sweep] `cron:"@daily"`
			_ listener.Task[Sweep] `cron:"@hourly"`
			on[Sweep]
		}
		twoTimeouts struct {
			_ listener.Task[Sweep] `timeout:"1s"`
			_ listener.Task[Sweep] `timeout:"2s"`
			on[Sweep]
		}
		stray struct {
			_ Sweep `cron:"@daily"`
		}
	)
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[ordered]():          "remove breaker, or keep order with partition",
		reflect.TypeFor[unacknowledged]():   "remove breaker or ack",
		reflect.TypeFor[rateWithCommands](): `rate is set, but queue "tax" carries commands`,
		reflect.TypeFor[commandBreaker]():   `breaker is set, but queue "tax" carries commands`,
		reflect.TypeFor[commandTimeout]():   "its caller's deadline",
		reflect.TypeFor[commandCron]():      "cron and zone are for tasks",
		reflect.TypeFor[loneZone]():         "a zone but no cron",
		reflect.TypeFor[misspeltCron]():     `rename "corn" to "cron"`,
		reflect.TypeFor[perInstance]():      "is per instance",
		reflect.TypeFor[twoCrons]():         "add a second task type",
		reflect.TypeFor[twoTimeouts]():      `both timeout:"1s" and timeout:"2s"`,
		reflect.TypeFor[stray]():            "no effect on a field that is no marker",
	} {
		t.Run(typ.Name(), func(t *testing.T) {
			_, atStart := routes.Describe(defs(routes.Of(typ)), routes.Options{})
			if len(atStart) != 1 || !strings.Contains(atStart.Error(), want) {
				t.Errorf("got %v\nwant one mistake with %q", atStart, want)
			}
			equal(t, "mistakes in vet", routes.Inspect(shape.Of(typ), false), atStart)
		})
	}
}

func TestOverridesThatCannotWork(t *testing.T) {
	daily := map[string]string{"cron": "@daily"}
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"breaker with ordered", defs(listener.Of[plain]()), set("q", "breaker=5,1m ordered=true"), "could try no other message"},
		{"cron per instance", defs(listener.Of[nightly]()), set("tax", "instance=true"), "is per instance"},
		{"cron for an event", defs(listener.Of[plain]()), forHandler("plain.On", daily), "cron and zone are for tasks"},
		{"cron for two queues", defs(listener.Of[twoQueues]()), forHandler("twoQueues.On", daily), "unclear where its ticks go"},
		{"zone alone", defs(listener.Of[afterNightly]()), forHandler("afterNightly.On", map[string]string{"zone": "UTC"}), "a zone but no cron"},
		{"timeout for a command", defs(listener.Of[commands]()), forHandler("commands.Answer", map[string]string{"timeout": "1s"}), "takes a command"},
	})
}

func TestAnotherLibrarysTimeoutTagIsLeftAlone(t *testing.T) {
	type configured struct {
		events
		Limit int `timeout:"5s" rate:"1"`
	}
	equal(t, "timeouts", timeouts(describe(t, routes.Options{}, listener.Of[configured]()).Queues[0]), []time.Duration{0})
}

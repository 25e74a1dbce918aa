package host_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/envelope"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type overdrawn struct{ By int }

func (o *overdrawn) Error() string { return fmt.Sprint("overdrawn by ", o.By) }

var errFrozen = errors.New("frozen")

func init() {
	exceptions.Register[*overdrawn]("bank.Overdrawn")
	exceptions.RegisterValue("account.Frozen", errFrozen)
}

func TestErrorsCross(t *testing.T) {
	sent := fmt.Errorf("pay: %w", errors.Join(&overdrawn{3}, errFrozen))
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		for _, tc := range []struct {
			name           string
			server, caller []string
			want           *overdrawn
		}{
			{"no exclusion", nil, nil, &overdrawn{3}},
			{"excluded by the server", []string{"bank."}, nil, nil},
			{"excluded by the caller", nil, []string{"bank."}, nil},
		} {
			s := newSpy(t, failIn("echo", sent))
			server := e.Start(serve[echoer](s).ExcludeExceptions(tc.server...))
			caller := e.Start(hostbuilder.New().ExcludeExceptions(tc.caller...))
			result, err := publisher.Send(t.Context(), caller.Publisher(), echo{Text: "x"})
			typed, _ := errors.AsType[*overdrawn](err)
			hosttest.Equal(t, tc.name+": type", typed, tc.want)
			hosttest.Equal(t, tc.name+": sentinel", errors.Is(err, errFrozen), true)
			hosttest.Equal(t, tc.name+": text", fmt.Sprint(err), sent.Error())
			hosttest.Equal(t, tc.name+": result", result, "")
			hosttest.Must(t, server.Close())
			hosttest.Equal(t, tc.name+": runs", len(s.calls), 1)
		}
	})
}

func TestCommandsThatBlowUpAreAnswered(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		h := e.Start(serve[echoer](newSpy(t, func(c call) error {
			switch c.text {
			case "panic":
				panic("secret")
			case "goexit":
				runtime.Goexit()
			}
			return (*fragile)(nil)
		})))
		_, err := publisher.Send(t.Context(), h.Publisher(), echo{Text: "panic"})
		var reference string
		if _, scanErr := fmt.Sscanf(fmt.Sprint(err), "internal error (reference %36s)", &reference); scanErr != nil || strings.Contains(err.Error(), "secret") {
			t.Fatalf("error = %v, want only a reference", err)
		}
		e.Log.Await("handler panicked", reference, "panic=secret", "command_test.go")

		for range 33 { // one more than there are workers
			_, err = publisher.Send(t.Context(), h.Publisher(), echo{Text: "goexit"})
			hosttest.Mentions(t, err, "ended its goroutine")
		}
		if _, err = publisher.Send(t.Context(), h.Publisher(), echo{}); err == nil || errors.Is(err, publisher.ErrTimeout) {
			t.Errorf("a nil pointer as the error gave %v, want an error reply", err)
		}
	})
}

type (
	reset struct {
		publisher.DomainCommand[struct{}] `queue:"echo"`
	}
	divide struct {
		publisher.DomainCommand[float64] `queue:"echo"`
		By                               float64
	}
	calculator struct {
		_ listener.Command[reset]
		_ listener.Command[divide]
	}
)

func (calculator) Reset(reset)             {}
func (calculator) Divide(d divide) float64 { return 1 / d.By }

func TestCommandsShareAQueueByName(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		ask := func(name, body string) string {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			reply, err := e.Bus.Call(ctx, bus.Message{RoutingKey: "echo", Name: name, CorrelationID: name + body, Body: []byte(body)})
			hosttest.Must(t, err)
			if reply.Name == envelope.ReplyName {
				return "error: " + envelope.Codec{}.Decode(reply.Body).Error()
			}
			return string(reply.Body)
		}
		alone := e.Start(serve[echoer](newSpy(t, nil)))
		hosttest.Equal(t, "nameless, to the only handler", ask("", `{"Text":"x"}`), `"x"`)
		hosttest.Must(t, alone.Close())

		h := e.Start(serve[echoer](newSpy(t, nil)).AddListeners(listener.Of[calculator]()))
		_, err := publisher.Send(t.Context(), h.Publisher(), &reset{})
		hosttest.Must(t, err)
		for _, tc := range []struct{ name, body, want string }{
			{"Repeat", `{"Text":"old name"}`, `"old name"`},
			{"divide", `{"By":4}`, "0.25"},
			{"divide", `{"By":0}`, "error: the command ran, but its result cannot be encoded"},
			{"divide", `[]`, "error: the body is no host_test.divide"},
			{"", `{}`, `error: queue "echo" serves several commands`},
			{"Newer", `{}`, `error: no handler on queue "echo" takes a command named "Newer"`},
		} {
			if got := ask(tc.name, tc.body); !strings.HasPrefix(got, tc.want) {
				t.Errorf("reply to %s %s = %s, want %s", tc.name, tc.body, got, tc.want)
			}
		}

		// With nobody to tell, a failure is parked.
		e.Put(bus.Message{RoutingKey: "echo", Name: "Newer", ID: "no reply address"})
		hosttest.Equal(t, "parked", e.Take("echo.error", 1)[0].ID, "no reply address")
	})
}

func TestAReplyOverTheLimitBecomesAnError(t *testing.T) {
	e := hosttest.InMemory(t, testbus.WithSettings(bus.Settings{MaxBody: 1000}))
	e.Start(serve[echoer](newSpy(t, nil)))
	// JSON writes each < as six bytes, so the reply outgrows the request.
	reply, err := e.Bus.Call(t.Context(), bus.Message{
		RoutingKey: "echo", CorrelationID: "1", Body: []byte(`{"Text":"` + strings.Repeat("<", 500) + `"}`),
	})
	hosttest.Must(t, err)
	hosttest.Mentions(t, envelope.Codec{}.Decode(reply.Body), "its reply cannot be sent", "1000")
}

func TestTheDeadlineReachesTheHandler(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		h := e.Start(serve[echoer](s))
		want := time.Now().Add(time.Minute)
		ctx, cancel := context.WithDeadline(t.Context(), want)
		defer cancel()
		_, err := publisher.Send(ctx, h.Publisher(), echo{Text: "x"})
		hosttest.Must(t, err)
		if got, _ := s.expect("echo:x")[0].ctx.Deadline(); got.Sub(want).Abs() > time.Second {
			t.Errorf("deadline = %v, want %v", got, want)
		}
	})
}

func TestAnExpiredCommandNeverStarts(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		h := e.Start(serve[echoer](s))
		e.Put(bus.Message{RoutingKey: "echo", Body: []byte("{}"), Headers: bus.Headers{bus.HeaderDeadline: time.Now().UnixNano()}})
		e.Log.Await("deadline had passed", "queue=echo", "count=1")
		hosttest.Must(t, h.Close())
		s.expectNoMore()
	})
}

func TestAHandlerThatOutlastsItsCallerIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := hosttest.InMemory(t)
		h := e.Start(serve[echoer](newSpy(t, func(c call) error { <-c.ctx.Done(); return c.ctx.Err() })))
		_, err := publisher.Send(t.Context(), h.Publisher(), echo{})
		hosttest.Equal(t, "is ErrTimeout", errors.Is(err, publisher.ErrTimeout), true)
		e.Log.Await("the caller gets no reply", "handler=host_test.echoer.Echo")
	})
}

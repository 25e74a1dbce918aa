package host_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func failIn(handler string, err error) func(call) error {
	return func(c call) error {
		if c.handler == handler {
			return err
		}
		return nil
	}
}

func TestRetryThenPark(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, other := newSpy(t, failIn("first", errBroken)), newSpy(t, nil)
		h := e.Start(serve[pair](s))
		e.Start(serve[single](other))
		hosttest.Must(t, h.Publisher().With(publisher.Header("tenant", "a")).Publish(t.Context(), noted{Text: "x"}))

		calls := s.expect("first:x", "second:x", "first:x", "first:x")
		for i, c := range calls[1:] {
			hosttest.Equal(t, "attempt", c.Attempt, i+1)
			hosttest.Equal(t, "key", c.RoutingKey, "note.made")
			hosttest.Equal(t, "id", c.MessageID, calls[0].MessageID)
			hosttest.Equal(t, "time", c.Time, calls[0].Time)
		}
		parked := e.Take("pair.error", 1)[0]
		hosttest.Equal(t, "parked", []string{parked.Name, parked.ID, string(parked.Body)},
			[]string{"Noted", calls[0].MessageID, `{"Text":"x","Tags":null}`})
		for name, want := range map[string]string{
			"nijn-error": "host_test.pair.First: it is broken", "nijn-attempts": "3",
			"nijn-queue": "pair", "nijn-routing-key": "note.made", "tenant": "a",
		} {
			hosttest.Equal(t, name, header(parked, name), want)
		}
		if at, _ := parked.Headers.Int("nijn-parked-at"); at < calls[0].Time.UnixNano() {
			t.Errorf("nijn-parked-at = %d, before the message was sent", at)
		}
		e.Log.Await("level=ERROR", "is parked", "queue=pair", "message=Noted", "handler=host_test.pair.First")
		other.expect("single:x")
		other.expectNoMore()

		// Put back by an operator, it starts afresh, but only with the handler that failed.
		parked.RoutingKey = "pair"
		e.Put(parked)
		hosttest.Equal(t, "attempt", s.expect("first:x", "first:x", "first:x")[0].Attempt, 1)
	})
}

func TestRetryOfATopicThatIsTheQueuesName(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, failIn("first", errBroken))
		e.Start(serve[pair](s))
		e.Put(foreign("pair", "Noted", `{"Text":"x"}`))
		s.expect("first:x", "first:x", "first:x")
		e.Take("pair.error", 1)
		s.expectNoMore()
	})
}

type fragile struct{ cause string }

func (f *fragile) Error() string { return f.cause }
func (f *fragile) Unwrap() error { return errors.New(f.cause) }

func TestEveryWayToFailLetsTheNextHandlerRun(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(c call) error {
			if c.handler == "second" || c.Attempt > 1 {
				return nil
			}
			switch c.text {
			case "panic":
				panic("secret")
			case "goexit":
				runtime.Goexit()
			case "nil pointer":
				return (*fragile)(nil)
			}
			return errBroken
		})
		h := e.Start(serve[pair](s))
		for _, way := range []string{"error", "panic", "goexit", "nil pointer"} {
			note(t, h, way)
			s.expect("first:"+way, "second:"+way, "first:"+way)
		}
		hosttest.Must(t, h.Close())
		s.expectNoMore()
		hosttest.Equal(t, "parked", e.Log.Lines("is parked"), nil)
	})
}

func TestWhatIsParkedAndWhen(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		e.Start(serve[pair](newSpy(t, failIn("first", exceptions.Permanent(errors.New(strings.Repeat("é", 1<<17)))))))
		for _, tc := range []struct{ name, body, attempts, cause string }{
			{"Noted", `{}`, "1", "éé…"},
			{"Noted", `{"Text":1}`, "1", "the body is no host_test.noted"},
			{"Noted", ` null `, "1", "it is null"},
			{"Noted", ``, "1", "the body is no"},
			{"Newer", `{}`, "3", `no handler on queue "pair" takes a message named "Newer"`},
		} {
			e.Put(foreign("note.made", tc.name, tc.body))
			parked := e.Take("pair.error", 1)[0]
			hosttest.Equal(t, "body", string(parked.Body), tc.body)
			hosttest.Equal(t, "attempts for "+tc.body, header(parked, bus.HeaderAttempts), tc.attempts)
			hosttest.Mentions(t, errors.New(header(parked, bus.HeaderError)), tc.cause)
		}
	})
}

type patient struct {
	_   listener.Queue `queue:"patient"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *patient) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "patient", n.Text) }

func TestDefaultDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSpy(t, failIn("patient", errBroken))
		note(t, hosttest.InMemory(t).Start(serve[patient](s)), "x")
		for _, delay := range []time.Duration{0, time.Second, 10 * time.Second, time.Minute} {
			before := time.Now()
			<-s.calls
			hosttest.Equal(t, "delay", time.Since(before), delay)
		}
	})
}

func TestTestBusWaitNamesWhatWasParked(t *testing.T) {
	s, e := newSpy(t, failIn("patient", errBroken)), hosttest.InMemory(t)
	note(t, e.Start(serve[patient](s)), "x")
	hosttest.Mentions(t, e.Bus.(*testbus.Bus).Wait(t.Context()), "Noted", "patient.error", "it is broken")
	hosttest.Equal(t, "attempts", len(s.calls), 4)
}

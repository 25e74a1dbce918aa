package host_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type chore struct {
	publisher.DomainTask `queue:"chores"`
	Text                 string
}

type errand struct {
	publisher.DomainCommand[string] `queue:"chores" expires:"never" timeout:"10s"`
	Text                            string
}

type housekeeper struct {
	_   listener.Task[chore] `retry:"10ms" concurrency:"1" prefetch:"1"`
	_   listener.Command[errand]
	Spy *spy `inject:""`
}

func (l *housekeeper) Do(ctx context.Context, c chore) error { return l.Spy.ran(ctx, "chore", c.Text) }
func (l *housekeeper) Run(ctx context.Context, c errand) (string, error) {
	return c.Text, l.Spy.ran(ctx, "errand", c.Text)
}

func failOn(text string) func(call) error {
	return func(c call) error {
		if c.text == text {
			return errBroken
		}
		return nil
	}
}

func TestTasksAreRetriedAndCommandsOnTheirQueueAreNot(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		if err := publisher.New(e.Bus).Publish(t.Context(), chore{}); !errors.Is(err, publisher.ErrNoRoute) {
			t.Errorf("Publish with no queue = %v, want ErrNoRoute", err)
		}
		s := newSpy(t, failOn("bad"))
		p := e.Start(serve[housekeeper](s).ListenFrom(time.Now().Add(time.Hour))).Publisher()
		hosttest.Must(t, p.Publish(t.Context(), chore{Text: "bad"}))
		s.expect("chore:bad", "chore:bad")
		hosttest.Equal(t, "parked", e.Take("chores.error", 1)[0].Name, "chore")

		_, err := publisher.Send(t.Context(), p, errand{Text: "bad"})
		hosttest.Mentions(t, err, errBroken.Error())
		got, err := publisher.Send(t.Context(), p, errand{Text: "good"})
		hosttest.Must(t, err)
		hosttest.Equal(t, "reply", got, "good")
		s.expect("errand:bad", "errand:good")
	})
}

func TestConsumersCompeteForTasks(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		gate := make(chan error)
		defer close(gate)
		a, b := newSpy(t, func(call) error { return <-gate }), newSpy(t, func(call) error { return <-gate })
		e.Start(serve[housekeeper](a))
		hosttest.Must(t, e.Start(serve[housekeeper](b)).Publisher().Publish(t.Context(), chore{}, chore{}))
		a.expect("chore:")
		b.expect("chore:")
	})
}

func TestACommandThatNeverExpires(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(c call) error {
			if _, limited := c.ctx.Deadline(); limited {
				t.Error("the handler has a deadline, want none")
			}
			return failOn("bad")(c)
		})
		h := e.Create(serve[housekeeper](s))
		hosttest.Must(t, h.RegisterListeners(t.Context()))
		for _, text := range []string{"good", "bad"} {
			_, err := publisher.Send(t.Context(), h.Publisher().With(publisher.Timeout(time.Second)), errand{Text: text})
			if !errors.Is(err, publisher.ErrTimeout) || !errors.Is(err, publisher.ErrPending) || publisher.CallID(err) == "" {
				t.Errorf("Send = %v, want ErrTimeout and ErrPending, with the call's id", err)
			}
		}
		hosttest.Must(t, h.StartListening(t.Context()))
		s.expect("errand:good", "errand:bad")
		// Nobody hears of this failure, so it is kept.
		hosttest.Equal(t, "parked", string(e.Take("chores.error", 1)[0].Body), `{"Text":"bad"}`)
	})
}

type ping struct {
	publisher.DomainCommand[string] `queue:"theirs"`
	Text                            string
}

func TestRoutesAndCallbacks(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		gate := make(chan error)
		s := newSpy(t, func(call) error { return <-gate })
		e.Start(serve[echoer](s))
		caller := e.Start(hostbuilder.New().Route(bus.Route{Message: "ping", Queue: "echo", Name: "Echo", Timeout: time.Hour}))

		ctx, cancel := context.WithCancel(t.Context())
		var got string
		hosttest.Must(t, publisher.SendFunc(ctx, caller.Publisher(), ping{Text: "a"}, func(reply string, err error) {
			hosttest.Equal(t, "error", err, nil)
			got = reply
		}))
		cancel()
		if deadline, _ := s.expect("echo:a")[0].ctx.Deadline(); time.Until(deadline) < 30*time.Minute {
			t.Errorf("the handler's deadline is %v, want the route's hour", deadline)
		}
		closed := make(chan error)
		go func() { closed <- caller.Close() }()
		e.Log.Await("stopping")
		close(gate)
		hosttest.Must(t, hosttest.Receive(t, closed))
		hosttest.Equal(t, "the reply, once Close has returned", got, "a")
	})
}

func TestAMisspeltNameIsToldTheNearest(t *testing.T) {
	p := hosttest.InMemory(t).Start(serve[echoer](newSpy(t, nil)).Route(bus.Route{Message: "ping", Queue: "echo", Name: "Ecko"})).Publisher()
	_, err := publisher.Send(t.Context(), p, ping{})
	hosttest.Mentions(t, err, `named "Ecko"`, `one for "Echo"`)
}

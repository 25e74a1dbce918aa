package host_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type lateSteps struct {
	_   listener.Queue         `queue:"steps" retry:"10ms"`
	_   listener.Topic[noted]  `method:"Third" step:"30"`
	_   listener.Topic[noted]  `method:"Free"`
	_   listener.Command[echo] `step:"3"`
	Spy *spy                   `inject:""`
}

func (l *lateSteps) Third(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "3", n.Text) }
func (l *lateSteps) Free(ctx context.Context, n noted) error  { return l.Spy.ran(ctx, "free", n.Text) }
func (l *lateSteps) Finish(ctx context.Context, c echo) (string, error) {
	draft, _ := listener.Previous[string](ctx)
	return draft + "!", l.Spy.ran(ctx, "3", c.Text)
}

type earlySteps struct {
	_   listener.Queue         `queue:"steps"`
	_   listener.Topic[noted]  `method:"Second" step:"20"`
	_   listener.Topic[noted]  `method:"First" step:"10" onerror:"continue"`
	_   listener.Command[echo] `method:"Check" step:"1" onerror:"continue"`
	_   listener.Command[echo] `method:"Draft" step:"2"`
	Spy *spy                   `inject:""`
}

func (l *earlySteps) First(ctx context.Context, n noted) error  { return l.Spy.ran(ctx, "1", n.Text) }
func (l *earlySteps) Second(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "2", n.Text) }
func (l *earlySteps) Check(ctx context.Context, c echo) error   { return l.Spy.ran(ctx, "1", c.Text) }
func (l *earlySteps) Draft(ctx context.Context, c echo) (string, error) {
	return "draft", l.Spy.ran(ctx, "2", c.Text)
}

// script makes each handler return its error, on the first attempt.
type script map[string]error

func (s script) act(c call) error {
	if c.Attempt > 1 || c.text == "end" {
		return nil
	}
	return s[c.handler]
}

func TestEventChains(t *testing.T) {
	for name, tc := range map[string]struct {
		script script
		want   []string
	}{
		"in order":                   {nil, []string{"free:", "1:", "2:", "3:"}},
		"a failure stops it":         {script{"2": errBroken}, []string{"free:", "1:", "2:", "2:", "3:"}},
		"unless it may go on":        {script{"1": errBroken}, []string{"free:", "1:", "2:", "3:", "1:"}},
		"a stop outlasts a retry":    {script{"free": errBroken, "2": listener.Stop("enough")}, []string{"free:", "1:", "2:", "free:"}},
		"a stop hides no real error": {script{"2": errors.Join(errBroken, listener.Stop("no"))}, []string{"free:", "1:", "2:", "2:", "3:"}},
	} {
		t.Run(name, func(t *testing.T) {
			hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
				s := newSpy(t, tc.script.act)
				h := e.Start(serve[lateSteps](s).AddListeners(listener.Of[earlySteps]()))
				note(t, h, "")
				s.expect(tc.want...)
				note(t, h, "end")
				s.expect("free:end")
			})
		})
	}
}

func TestCommandChains(t *testing.T) {
	for name, tc := range map[string]struct {
		script script
		ran    int
		want   string
	}{
		"the last result":        {nil, 3, "draft! <nil>"},
		"a stop with a result":   {script{"2": fmt.Errorf("wrapped: %w", listener.Stop("cached"))}, 2, "draft <nil>"},
		"a stop with none":       {script{"1": listener.Stop("closed")}, 1, " the command ended with no result: host_test.earlySteps.Check stopped it: closed"},
		"a failure":              {script{"2": errBroken}, 2, " it is broken"},
		"a failure that goes on": {script{"1": errBroken}, 3, " it is broken"},
	} {
		t.Run(name, func(t *testing.T) {
			hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
				s := newSpy(t, tc.script.act)
				h := e.Start(serve[lateSteps](s).AddListeners(listener.Of[earlySteps]()))
				got, err := publisher.Send(t.Context(), h.Publisher(), echo{})
				hosttest.Equal(t, "outcome", fmt.Sprintf("%s %v", got, err), tc.want)
				hosttest.Equal(t, "steps run", len(s.calls), tc.ran)
				if tc.script["1"] == listener.Stop("closed") { //nolint:errorlint // the table's own value
					e.Log.Await("stopped the chain", "reason=closed", "earlySteps.Check")
				}
			})
		})
	}
}

func TestMiddleware(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		around := func(name string) listener.Middleware {
			return func(ctx context.Context, c listener.Call, next func(context.Context) error) error {
				if m, ok := c.Message.(*echo); ok && m.Text == "forbidden" {
					return errBroken
				}
				return errors.Join(s.ran(ctx, name, c.Handler), next(ctx))
			}
		}
		var seen []error
		stamp := func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
			msgs[0].Headers["tenant"] = "t1"
			seen = append(seen, next(ctx))
			return seen[len(seen)-1]
		}
		h := e.Start(serve[single](s).AddListeners(listener.Of[echoer]()).
			UseHandlerMiddleware(around("outer"), around("inner")).UsePublishMiddleware(stamp))

		note(t, h, "a")
		calls := s.expect("outer:host_test.single.On", "inner:host_test.single.On", "single:a")
		hosttest.Equal(t, "header", calls[2].Headers["tenant"], "t1")

		_, err := publisher.Send(t.Context(), h.Publisher(), echo{Text: "forbidden"})
		hosttest.Mentions(t, err, errBroken.Error())
		hosttest.Equal(t, "what the middleware saw", seen, []error{nil, err})
		s.expectNoMore()
	})
}

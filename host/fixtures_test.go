package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestMain(m *testing.M) {
	if kind := os.Getenv(mortalVariable); kind != "" {
		serveMortal(kind)
		return
	}
	os.Exit(hosttest.Main(m))
}

type noted struct {
	publisher.DomainEvent `topic:"note.made" name:"Noted,Jotted"`
	Text                  string
	Tags                  []string
}

type echo struct {
	publisher.DomainCommand[string] `queue:"echo" name:"Echo,Repeat"`
	Text                            string
}

// call is one run of a handler.
type call struct {
	listener.Info
	ctx           context.Context
	handler, text string
}

// spy is the dependency through which a test watches and steers its listeners.
type spy struct {
	t     *testing.T
	calls chan call
	act   func(call) error
}

func newSpy(t *testing.T, act func(call) error) *spy {
	return &spy{t: t, calls: make(chan call, 100), act: act}
}

func (s *spy) ran(ctx context.Context, handler, text string) error {
	c := call{listener.Delivery(ctx), ctx, handler, text}
	s.calls <- c
	if s.act == nil {
		return nil
	}
	return s.act(c)
}

// expect waits for these calls, each written as handler:text, in this order.
func (s *spy) expect(want ...string) (calls []call) {
	s.t.Helper()
	for _, w := range want {
		c := hosttest.Receive(s.t, s.calls)
		if got := c.handler + ":" + c.text; got != w {
			s.t.Fatalf("call %d of %q is %q", len(calls)+1, want, got)
		}
		calls = append(calls, c)
	}
	return calls
}

func (s *spy) expectNoMore() {
	s.t.Helper()
	hosttest.Equal(s.t, "further calls", len(s.calls), 0)
}

func serve[L any](s *spy) *hostbuilder.Builder {
	return hostbuilder.New().AddListeners(listener.Of[L]()).RegisterDependencies(fx.Supply(s))
}

// single has one event handler and no retries.
type single struct {
	_   listener.Queue `queue:"single" retry:"none" kind:"classic"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *single) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "single", n.Text) }

// pair has two handlers for one event, and two retries.
type pair struct {
	_   listener.Queue        `queue:"pair" retry:"10ms,10ms"`
	_   listener.Topic[noted] `method:"First" topic:"note.*,pair"`
	_   listener.Topic[noted] `method:"Second" topic:"note.*"`
	Spy *spy                  `inject:""`
}

func (l *pair) First(ctx context.Context, n noted) error  { return l.Spy.ran(ctx, "first", n.Text) }
func (l *pair) Second(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "second", n.Text) }

type echoer struct {
	_   listener.Command[echo]
	Spy *spy `inject:""`
}

func (l *echoer) Echo(ctx context.Context, c *echo) (string, error) {
	return c.Text, l.Spy.ran(ctx, "echo", c.Text)
}

// foreign is an event as another AMQP client would send it.
func foreign(key, name, body string) bus.Message {
	return bus.Message{Exchange: "nijn", RoutingKey: key, Name: name, Body: []byte(body)}
}

func header(m bus.Message, name string) string { return fmt.Sprint(m.Headers[name]) }

func note(t *testing.T, h *host.MicroserviceHost, texts ...string) {
	t.Helper()
	for _, text := range texts {
		hosttest.Must(t, h.Publisher().Publish(t.Context(), noted{Text: text}))
	}
}

var errBroken = errors.New("it is broken")

package hostbuilder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %s\nwant it to contain %q", got, want)
		}
	}
	if strings.Contains(got, "s3cret") {
		t.Errorf("the password shows in %s", got)
	}
}

func memoryBus(t *testing.T) bus.Bus {
	b := testbus.New()
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestEachCallSetsItsSetting(t *testing.T) {
	t.Setenv("NIJN_URL", "amqps://env:env@env/env")
	t.Setenv("NIJN_EXCHANGE_NAME", "env")
	from := time.Unix(7, 0)
	b := New().WithAddress("::1", 1).WithCredentials("u", "p/w").WithVhost("v").
		WithExchange("shop").WithExchangeType(bus.Direct).WithQueueKind(bus.Classic).WithMaxBody(5).
		WithCommandTimeout(time.Second).WithPublishTimeout(2 * time.Second).
		WithStartTimeout(3 * time.Second).WithShutdownTimeout(4 * time.Second).
		WithPrefix("Todo.").WithTemporaryExpiry(6 * time.Second).
		ExcludeExceptions("a.").ExcludeExceptions("b.").ListenFrom(from)

	c := b.hostConfig()
	got := fmt.Sprintf("%v %v %v %v %v %v %v",
		c.Settings, c.QueueKind, c.StartTimeout, c.ShutdownTimeout, c.ExcludeExceptions, c.ListenFrom.Unix(), c.SharedBus)
	if want := "{{shop direct false false} 1s 2s 5 Todo 6s <nil> {} []} classic 3s 4s [a. b.] 7 false"; got != want || c.Mistakes != nil {
		t.Errorf("config = %s, %v; want %s", got, c.Mistakes.Err(), want)
	}
	wantURL := func(want string) {
		t.Helper()
		if s := b.gather().settings; !slices.Equal(s.URLs(), []string{want}) {
			t.Errorf("URLs = %q, want %q", s.URLs(), want)
		}
	}
	wantURL("amqps://u:p%2Fw@[::1]:1/v")
	b.WithURL("amqp://h").WithVhost("later")
	wantURL("amqp://guest:guest@h:5672/later")
}

func TestMistakesComeTogether(t *testing.T) {
	t.Setenv("NIJN_COMMAND_TIMEOUT", "5")
	b := UseConventions().WithURL("amqp://u:s3cret#@h").WithMaxBody(-1)
	wants := []string{"4 mistakes", "NIJN_COMMAND_TIMEOUT", "WithURL", "WithMaxBody", "import _"}
	_, err := b.CreateHost()
	wantText(t, fmt.Sprint(err), wants...)
	wantText(t, fmt.Sprint(fx.New(fx.NopLogger, b.Module()).Err()), wants...)
}

func TestWithBusMistakes(t *testing.T) {
	for _, tc := range []struct {
		name    string
		builder *Builder
		want    string
	}{
		{"nil", New().WithBus(nil), "the bus is nil"},
		{"nil pointer", New().WithBus((*testbus.Bus)(nil)), "the bus is nil"},
		{"another exchange", New().WithExchange("shop").WithBus(memoryBus(t)), "set it on the bus"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := tc.builder.Start()
			wantText(t, fmt.Sprint(err), "1 mistake", tc.want)
			_, err = tc.builder.Connect(t.Context())
			wantText(t, fmt.Sprint(err), "1 mistake", tc.want)
		})
	}
}

func TestWithBusReadsNoVariableAndLeavesTheBusOpen(t *testing.T) {
	t.Setenv("NIJN_START_TIMEOUT", "bad")
	shared := memoryBus(t)
	h, err := New().WithURL("").WithExchange("nijn").WithBus(shared).Start()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(h.Close(), shared.Health()); err != nil {
		t.Errorf("after Close: %v", err)
	}
}

type downBus struct{ bus.Bus }

func (downBus) Connect(context.Context) error { return bus.ErrUnavailable }

func TestConnectLeavesAGivenBusOpen(t *testing.T) {
	shared := memoryBus(t)
	if got, err := UseConventions().WithBus(shared).Connect(t.Context()); got != shared || err != nil {
		t.Errorf("Connect = %v, %v; want the given bus", got, err)
	}
	if _, err := New().WithBus(downBus{shared}).Connect(t.Context()); !errors.Is(err, bus.ErrUnavailable) || shared.Health() != nil {
		t.Errorf("Connect = %v, then Health = %v; want ErrUnavailable, then nil", err, shared.Health())
	}
}

// silentBroker returns an address that takes connections and never answers.
func silentBroker(t *testing.T) string {
	t.Helper()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	return silent.Addr().String()
}

func TestStartTimeoutEndsTheWaitForASilentBroker(t *testing.T) {
	silent := silentBroker(t)
	t.Setenv("NIJN_PASWORD", "s3cret")

	for name, end := range map[string]func(*Builder) error{
		"Start":   func(b *Builder) error { _, err := b.Start(); return err },
		"Connect": func(b *Builder) error { _, err := b.Connect(t.Context()); return err },
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			err := end(New().WithURL("amqp://u:s3cret@" + silent).
				WithStartTimeout(100 * time.Millisecond).WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("error = %v, want DeadlineExceeded", err)
			}
			wantText(t, fmt.Sprint(err, &log), silent, "NIJN_PASWORD", "NIJN_PASSWORD")
		})
	}
}

func TestPrintingHidesPasswords(t *testing.T) {
	b := New().WithURL("amqp://u:s3cret@h").WithCredentials("u", "s3cret")
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		wantText(t, fmt.Sprintf(verb, []any{b, *b}), "WithCredentials")
	}
}

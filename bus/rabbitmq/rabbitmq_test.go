package rabbitmq_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/bustest"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

func TestConformance(t *testing.T) {
	bustest.Run(t, func(t *testing.T) bustest.Dial {
		url := rabbittest.URL(t)
		return func(s bus.Settings) bus.Bus { return open(t, rabbitmq.Config{Settings: s, URLs: []string{url}}) }
	})
}

func open(t testing.TB, c rabbitmq.Config) *rabbitmq.Bus {
	t.Helper()
	if c.Logger == nil {
		c.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	b, err := rabbitmq.New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestConformanceOfLimitedUser(t *testing.T) {
	bustest.RunUnder(t, "Todo", func(t *testing.T) bustest.Dial {
		url := rabbittest.Shared(t).NewUser(t, rabbittest.URL(t), `^Todo\.`)
		return func(s bus.Settings) bus.Bus { return open(t, rabbitmq.Config{Settings: s, URLs: []string{url}}) }
	})
}

package hostbuilder

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/testbus"
)

func profileBus(t *testing.T, s bus.Settings) bus.Bus {
	b := testbus.New(testbus.WithSettings(minornijn.Settings(s)))
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func TestCompatWrapsEitherBus(t *testing.T) {
	t.Setenv("NIJN_COMPAT", "Minor-Nijn")
	for name, b := range map[string]*Builder{"RabbitMQ": New(), "given": New().WithBus(profileBus(t, bus.Settings{})).WithCompat("minor-nijn")} {
		c := b.hostConfig()
		opened, err := c.OpenBus(slog.Default())
		if err != nil || c.Mistakes != nil {
			t.Fatal(name, err, c.Mistakes.Err())
		}
		t.Cleanup(func() { _ = opened.Close() })
		// Only a bus that is wrapped already comes back as it is.
		if minornijn.Wrap(opened) != opened || !c.Settings.Exchange.Transient || c.Settings.Codec == nil {
			t.Errorf("%s: the bus is a %T with %+v, want the profile", name, opened, c.Settings)
		}
	}
}

func TestMistakesInCompat(t *testing.T) {
	prefixed := profileBus(t, bus.Settings{Prefix: "Shop"})
	for want, b := range map[string]*Builder{
		"one of: minor-nijn": New().WithCompat("nijn"),
		"a prefix is set":    New().WithCompat("minor-nijn").WithPrefix("Shop"),
		"drop the prefix":    New().WithCompat("minor-nijn").WithBus(prefixed),
	} {
		_, err := b.CreateHost()
		wantText(t, fmt.Sprint(err), "1 mistake", "WithCompat", want)
	}
	_, err := New().WithBus(memoryBus(t)).WithCompat("minor-nijn").CreateHost()
	wantText(t, fmt.Sprint(err), "1 mistake", "make the bus with minornijn.Settings")
}

func TestExchangeOfOtherDurabilityNamesTheSetting(t *testing.T) {
	for have, want := range map[string]string{"false": "set NIJN_COMPAT=minor-nijn", "true": "a service without NIJN_COMPAT=minor-nijn"} {
		wantText(t, (&bus.ConflictError{Kind: "exchange", Argument: "durable", Have: have}).Error(), want)
	}
}

package hostbuilder

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
)

func TestCompatWrapsEitherBus(t *testing.T) {
	t.Setenv("NIJN_COMPAT", "Minor-Nijn")
	for name, b := range map[string]*Builder{"RabbitMQ": New(), "given": New().WithBus(memoryBus(t)).WithCompat("minor-nijn")} {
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
	prefixed := routedBus{memoryBus(t), bus.Settings{Prefix: "Shop"}.WithDefaults()}
	for want, b := range map[string]*Builder{
		"one of: minor-nijn": New().WithCompat("nijn"),
		"a prefix is set":    New().WithCompat("minor-nijn").WithPrefix("Shop"),
		"drop the prefix":    New().WithCompat("minor-nijn").WithBus(prefixed),
	} {
		_, err := b.CreateHost()
		wantText(t, fmt.Sprint(err), "1 mistake", "WithCompat", want)
	}
}

func TestExchangeOfOtherDurabilityNamesTheSetting(t *testing.T) {
	for have, want := range map[string]string{"false": "set NIJN_COMPAT=minor-nijn", "true": "a service without NIJN_COMPAT=minor-nijn"} {
		wantText(t, (&bus.ConflictError{Kind: "exchange", Argument: "durable", Have: have}).Error(), want)
	}
}

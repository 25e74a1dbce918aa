package hostbuilder

import (
	"log/slog"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/mistake"
)

// WithCompat makes the service speak as another framework does, to run beside
// that one's services. The only name is "minor-nijn". A bus given to
// [Builder.WithBus] is wrapped, and has to be made with [minornijn.Settings].
func (b *Builder) WithCompat(name string) *Builder {
	return b.set("WithCompat", texts{settings.Compat: name})
}

// useProfile is the one place that knows of the compatibility profile.
func (g *gathered) useProfile(given bool) {
	if g.settings.Compat != settings.MinorNijn {
		return
	}
	if given && !g.settings.Bus.Exchange.Transient {
		g.mistakes.Add(mistake.Mistake{
			Where: "WithBus", Cause: "the profile minor-nijn is on, but the bus was made without it, and would declare a durable exchange",
			Fix: "make the bus with minornijn.Settings, as in testbus.New(testbus.WithSettings(minornijn.Settings(bus.Settings{})))",
		})
	}
	g.settings.Bus = minornijn.Settings(g.settings.Bus)
	open := g.open
	g.open = func(logger *slog.Logger) (bus.Bus, error) {
		opened, err := open(logger)
		if err != nil {
			return nil, err
		}
		return minornijn.Wrap(opened), nil
	}
}

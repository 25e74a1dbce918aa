// Package bustest holds a driver to the promises of package bus.
//
// Call [Run] from the driver's tests. Every driver passes every case.
//
// The suite sees a broker only through [bus.Bus], so it cannot cut a connection
// or kill a process. A driver tests outages itself.
package bustest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
)

// Dial returns a new bus, with the given settings, on one and the same broker
// each time. The suite closes it.
type Dial func(bus.Settings) bus.Bus

// Run checks each promise in a subtest of its own. It calls newBroker once for
// each, to get a broker or virtual host that is empty and that nobody else uses.
func Run(t *testing.T, newBroker func(t *testing.T) Dial) { RunUnder(t, "", newBroker) }

// RunUnder is [Run] with a prefix. No case needs a name outside it, so the
// broker's user may be limited to it.
func RunUnder(t *testing.T, prefix string, newBroker func(t *testing.T) Dial) {
	for _, p := range slices.Concat(lifePromises, topologyPromises, routingPromises,
		publishPromises, limitPromises, consumePromises, movePromises, orderPromises, returnPromises, lockPromises, pausePromises, callPromises,
		storedPromises, temporaryPromises, prefixPromises, foreignPromises, streamPromises, historyPromises) {
		t.Run(p.name, func(t *testing.T) {
			dial := newBroker(t)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			r := &rig{t: t, ctx: ctx, rule: p.rule, dialer: dial, prefix: prefix}
			r.bus = r.dial(bus.Settings{})
			p.check(r)
		})
	}
}

// patience bounds one case. Only a failing case uses it up.
const patience = time.Minute

type promise struct {
	name, rule string
	check      func(*rig)
}

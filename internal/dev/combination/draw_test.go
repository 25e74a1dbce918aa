package combination

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
)

// draw is all that a seed decides.
type draw struct {
	seed uint64
	setup
	load     load
	faults   []fault
	features []string
}

// load describes a wave: the healthy jobs that go with each fault.
type load struct {
	jobs, keys int
	// Each job has a body and a work time up to these.
	bytes int
	work  time.Duration
}

// fault is a faultType with its details. Not every type uses all of them.
type fault struct {
	faultType
	times    int
	everyone bool // it strikes all instances, and not just the busy one
	stubborn bool // slow handlers ignore their context
}

// newDraw takes its faults from the given types.
func newDraw(seed uint64, types []faultType) draw {
	r := rand.New(rand.NewPCG(seed, 0))
	// Going round the queue types makes even a few seeds in a row cover them all.
	queue := queueTypes[seed%uint64(len(queueTypes))]
	d := draw{seed: seed, setup: newSetup(queue, pick(r, bus.Quorum, bus.Quorum, bus.Classic), pick(r, 1, 1, 2, 3))}
	d.prefix, d.deliveryLimit = pick(r, "", "Shop"), pick(r, false, false, true)
	d.load = pick(r,
		load{jobs: 12, bytes: 64 << 10, work: 40 * time.Millisecond},
		load{jobs: 40, bytes: 4 << 10, work: 10 * time.Millisecond},
		load{jobs: 200, bytes: 100},
	)
	d.load.keys = pick(r, 1, 4, 30)

	var hat []faultType
	for _, ft := range types {
		if ft.suits == nil || ft.suits(d.setup) {
			hat = append(hat, slices.Repeat([]faultType{ft}, ft.weight)...)
		}
	}
	for range pick(r, 1, 2, 2, 3) {
		ft := pick(r, hat...)
		times := pick(r, 1, min(2, ft.mostTimes), ft.mostTimes)
		d.faults = append(d.faults, fault{ft, times, pick(r, false, true), pick(r, false, true)})
		if ft.oncePerDraw {
			hat = slices.DeleteFunc(hat, func(other faultType) bool { return other.name == ft.name })
		}
	}
	return d
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (d draw) killsBroker() bool {
	return slices.ContainsFunc(d.faults, func(f fault) bool { return f.killsBroker })
}

func (d draw) killsDatabase() bool {
	return slices.ContainsFunc(d.faults, func(f fault) bool { return f.killsDatabase })
}

func (d draw) String() string {
	text := fmt.Sprintf("seed %d: %s (%s), %d instances, prefix %q, delivery limit %t, features %v\n",
		d.seed, d.name, d.settings.Kind, d.instances, d.prefix, d.deliveryLimit, d.features)
	text += fmt.Sprintf("  waves of %d jobs on %d keys, up to %d bytes and %v each", d.load.jobs, d.load.keys, d.load.bytes, d.load.work)
	for _, f := range d.faults {
		text += fmt.Sprintf("\n  %s ×%d (everyone %t, stubborn %t)", f.name, f.times, f.everyone, f.stubborn)
	}
	return text
}

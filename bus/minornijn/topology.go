package minornijn

import (
	"context"
	"fmt"
	"slices"

	"github.com/nijn/nijn/bus"
)

// Declare leaves command queues to Consume. One that never had a consumer is
// never deleted, and would collect C# commands, which do not expire, to run
// them long after their callers gave up.
func (p *profile) Declare(ctx context.Context, t bus.Topology) error {
	full, err := p.topology(t)
	if err != nil {
		return err
	}
	t = bus.Topology{Exchanges: full.Exchanges}
	for _, q := range full.Queues {
		if target, _ := full.Queue(q.Target); !goesWithConsumer(q) && !goesWithConsumer(target) {
			t.Queues = append(t.Queues, q)
		}
	}
	return p.Bus.Declare(ctx, t)
}

func goesWithConsumer(q bus.Queue) bool { return q.Commands && q.AutoDelete }

// topology gives what a C# service may declare too the flags that it uses.
// Task queues and side queues are nijn's alone, and stay as they are.
func (p *profile) topology(t bus.Topology) (bus.Topology, error) {
	shared := p.settings.Exchange.Name
	t.Exchanges, t.Queues = slices.Clone(t.Exchanges), slices.Clone(t.Queues)
	for i := range t.Exchanges {
		if e := &t.Exchanges[i]; e.Name == shared {
			e.Transient = true
		}
	}
	p.noteExchanges(t.Exchanges...)
	for i := range t.Queues {
		q := &t.Queues[i]
		events := slices.ContainsFunc(q.Bindings, func(b bus.Binding) bool { return b.Exchange == shared })
		switch {
		case q.Kind == bus.Stream, q.Temporary, q.Existing, !events && !q.Commands:
		case q.Ordered:
			return t, fmt.Errorf("%w: queue %q is ordered, which takes a queue argument that Minor.Nijn does not declare; "+
				`remove ordered:"true", or run without NIJN_COMPAT=minor-nijn`, bus.ErrRefused, q.Name)
		case q.Commands:
			// A quorum queue was asked for to keep commands, which auto-delete would lose.
			q.AutoDelete = q.Kind != bus.Quorum
		default:
			q.Kind = bus.Classic
		}
	}
	return t, nil
}

// Package sends lacks some Sends markers.
package sends

import (
	"context"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type (
	Marked struct{ publisher.DomainEvent }
	Tested struct{ publisher.DomainEvent }
	Tax    struct{ publisher.DomainCommand[int] }
	Ping   struct{ publisher.DomainCommand[int] }
)

type Shop struct{ _ listener.Sends[Marked] }

func (Shop) Sell(ctx context.Context, p *publisher.Publisher, unknown publisher.Message) {
	_ = p.Publish(ctx, Marked{}, unknown)
	_, _ = publisher.Send(ctx, p, &Tax{}) // want Sends[Tax] to Shop
	_, _ = publisher.Send(ctx, p, Tax{})
	_ = publisher.SendFunc(ctx, p, Ping{}, func(int, error) {}) // want Sends[Ping]
}

// Package caller sends, but has no listener that could carry a marker.
package caller

import (
	"context"

	"github.com/nijn/nijn/publisher"
)

type Placed struct{ publisher.DomainEvent }

func Place(ctx context.Context, p *publisher.Publisher) error { return p.Publish(ctx, Placed{}) }

package sends

import (
	"context"

	"github.com/nijn/nijn/publisher"
)

func seed(ctx context.Context, p *publisher.Publisher) error { return p.Publish(ctx, Tested{}) }

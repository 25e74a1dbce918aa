package sends

import (
	"context"

	"github.com/nijn/nijn/cmd/nijn/internal/vet/testdata/configured"
	"github.com/nijn/nijn/publisher"
)

func Place(ctx context.Context, p *publisher.Publisher) error {
	return p.Publish(ctx, configured.Placed{}) // want Sends[configured.Placed]
}

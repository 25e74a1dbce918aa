package listener

import (
	"context"

	"github.com/nijn/nijn/internal/delivery"
)

// Stop, returned as a handler's error, ends its chain without a failure: the
// later steps do not run, and the reason is logged. A command's reply is the
// last result so far, which includes one that is returned together with Stop.
func Stop(reason string) error { return delivery.Stop(reason) }

// Previous returns the last result of the earlier steps in a command's chain.
func Previous[R any](ctx context.Context) (result R, ok bool) {
	if d := delivery.From(ctx); d != nil {
		result, ok = d.Previous.(R)
	}
	return result, ok
}

// Package wait pauses for as long as a context allows.
package wait

import (
	"context"
	"time"
)

// For pauses for d, or until ctx ends. It reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

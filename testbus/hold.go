package testbus

import (
	"context"
	"time"
)

func (l *loan) Hold(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

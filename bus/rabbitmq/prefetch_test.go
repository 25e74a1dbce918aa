package rabbitmq

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestThePrefetchFollowsTheWork(t *testing.T) {
	for _, tc := range []struct {
		name            string
		from, size      int
		each            time.Duration
		backlog         bool
		atLeast, atMost int
	}{
		{"quick handlers", 4, 256, 20 * time.Microsecond, true, maxPrefetch / 2, maxPrefetch},
		{"slow handlers", 4, 256, 100 * time.Millisecond, true, 4, 4},
		{"handlers that turn slow", maxPrefetch, 256, 100 * time.Millisecond, true, 4, 8},
		{"large bodies", 4, 1 << 20, 200 * time.Microsecond, true, 16, 64},
		{"bodies that turn large", maxPrefetch, 1 << 20, 200 * time.Microsecond, true, 16, 64},
		{"a quiet spell", maxPrefetch, 256, time.Second, false, maxPrefetch, maxPrefetch},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tune, settled := tuner{prefetch: tc.from, workers: 1, since: time.Now()}, int64(0)
				for range 3000 {
					time.Sleep(tc.each)
					settled++
					inHand := int64(0)
					if tc.backlog {
						inHand = int64(tune.prefetch - 1)
					}
					if better := tune.observe(tc.size, inHand, settled); better > 0 {
						tune, settled = tuner{prefetch: better, workers: 1, since: time.Now()}, 0
					}
				}
				if tune.prefetch < tc.atLeast || tune.prefetch > tc.atMost {
					t.Errorf("the prefetch went from %d to %d, want %d to %d", tc.from, tune.prefetch, tc.atLeast, tc.atMost)
				}
			})
		})
	}
}

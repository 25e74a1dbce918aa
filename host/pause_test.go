package host_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

func TestPauseAndResume(t *testing.T) {
	onFareQueues(t, nil, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		var h *host.MicroserviceHost
		h = c.Create(c.builder(listener.Of[Fares](), q, func(_ context.Context, r fareRun) error {
			if r.N == 11 && q.Concurrency == 0 {
				return h.Pause("fares")
			}
			return nil
		}))
		hosttest.Must(t, h.Pause("fares"))
		hosttest.Must(t, h.StartListening(t.Context()))
		c.send(slices.Repeat([]int{1}, 10)...)
		c.wait()
		time.Sleep(time.Hour) // in which a temporary queue would expire
		hosttest.Must(t, h.Health())
		hosttest.Equal(t, "runs in the pause", c.take(), nil)

		hosttest.Must(t, h.Resume("fares"))
		c.wait()
		hosttest.Equal(t, "runs after it", len(c.take()), 10)
		if q.Concurrency > 0 {
			return
		}
		c.send(1, 1, 1)
		c.wait()
		hosttest.Equal(t, "runs until a handler pauses", each(c.take(), number), []int{11})
		hosttest.Must(t, h.Resume("fares"))
		c.wait()
		hosttest.Equal(t, "runs after that", each(c.take(), number), []int{12, 13})
	})
}

func TestResumeLeavesABreakerOpenAndABreakerEndsNoPause(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		h := c.start(hostbuilder.Queue{Breaker: "1,1m"}, laterOnce(errOutage))
		c.send(1, 2)
		c.wait()
		hosttest.Must(t, h.Resume("fares"))
		c.wait()
		hosttest.Must(t, h.Pause("fares"))
		c.advance(time.Hour)
		hosttest.Equal(t, "runs", each(c.take(), number), []int{1})
		hosttest.Must(t, h.Resume("fares"))
		c.wait()
		hosttest.Equal(t, "runs after both", each(c.take(), number), []int{2, 1})
	})
}

func TestWhatCannotBePaused(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		h := c.start(hostbuilder.Queue{}, nil)
		hosttest.Mentions(t, h.Pause("fairs"), `no queue "fairs"`, `"fares"`)
		hosttest.Must(t, h.Close())
		hosttest.Mentions(t, h.Resume("fares"), "closed")
	})
}

func TestStepsThatSucceededDoNotRunAgainAfterALongPause(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		h := c.Start(c.builder(listener.Of[FareChain](), hostbuilder.Queue{Partition: "Key"}, func(_ context.Context, r fareRun) error {
			if r.method == "Mail" && r.at == 0 {
				return errOutage
			}
			return nil
		}))
		c.send(1)
		c.advance(0)
		hosttest.Must(t, h.Pause("fares"))
		time.Sleep(72 * time.Hour)
		hosttest.Must(t, h.Resume("fares"))
		c.wait()
		hosttest.Equal(t, "steps", each(c.take(), method), []string{"Quote", "Book", "Mail", "Mail"})
	})
}

package host_test

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

func TestATimeoutFailsTheAttempt(t *testing.T) {
	for name, result := range map[string]func(context.Context) error{
		"the context's error": context.Context.Err,
		"nil":                 func(context.Context) error { return nil },
		"a permanent error":   func(ctx context.Context) error { return exceptions.Permanent(ctx.Err()) },
	} {
		t.Run(name, func(t *testing.T) {
			withClock(t, func(t *testing.T, c *clocked) {
				c.start(hostbuilder.Queue{Timeout: 30 * time.Second, Retry: []time.Duration{time.Second}}, func(ctx context.Context, _ fareRun) error {
					<-ctx.Done()
					return result(ctx)
				})
				c.send(1)
				hosttest.Mentions(t, c.bus.Wait(t.Context()), "parked", "timeout of 30s")
				hosttest.Equal(t, "times", each(c.take(), moment), []time.Duration{0, 30 * time.Second})
			})
		})
	}
}

func TestEachStepHasItsOwnTimeout(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.Start(c.builder(listener.Of[FareChain](), hostbuilder.Queue{Timeout: 30 * time.Second}, func(ctx context.Context, _ fareRun) error {
			time.Sleep(20 * time.Second)
			return ctx.Err()
		}))
		c.send(1)
		c.wait()
		hosttest.Equal(t, "attempts", each(c.take(), attempt), []int{1, 1, 1})
	})
}

func TestWaitOutlastsAHandlerWithNoAcknowledgements(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.start(hostbuilder.Queue{NoAck: true, Timeout: time.Minute}, func(ctx context.Context, _ fareRun) error {
			<-ctx.Done()
			return nil
		})
		c.send(1)
		c.wait()
		hosttest.Equal(t, "the time that Wait took", time.Since(c.began), time.Minute)
	})
}

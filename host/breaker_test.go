package host_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

func takesABreaker(q hostbuilder.Queue) bool { return !q.Ordered && !q.NoAck }

func retries(q hostbuilder.Queue) bool {
	return takesABreaker(q) && (q.Retry == nil || len(q.Retry) > 0)
}

// downUntil fails every run before that time, and counts the others.
func downUntil(end time.Duration, handled *atomic.Int64) func(context.Context, fareRun) error {
	return func(_ context.Context, r fareRun) error {
		if r.at < end {
			return errOutage
		}
		handled.Add(1)
		return nil
	}
}

func TestATwentyMinuteOutageBehindABreakerParksNothing(t *testing.T) {
	const outage = 20 * time.Minute
	ride := func(t *testing.T, c *clocked, l listener.Definition, q hostbuilder.Queue) {
		var handled atomic.Int64
		q.Breaker = "5,1m"
		h := c.Start(c.builder(l, q, downUntil(outage, &handled)))
		c.send(distinctKeys(100)...)
		c.advance(90 * time.Second)
		hosttest.Must(t, h.Health())
		c.take()

		c.advance(outage - 2*time.Minute)
		probes := c.take()
		hosttest.Equal(t, "probes", len(probes), 18)
		hosttest.Equal(t, "different messages among them", len(slices.Compact(slices.Sorted(slices.Values(each(probes, number))))), 18)

		c.advance(25 * time.Hour)
		hosttest.Equal(t, "handled", handled.Load(), 100)
		if last := slices.Max(each(c.take(), attempt)); last > 2 {
			t.Errorf("a message came to attempt %d, want only the failures before the breaker opened to count", last)
		}
	}
	// A temporary queue's one worker stays with a failed message, which would so come to its last attempt.
	onFareQueues(t, retries, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		if q.Temporary || q.PerInstance {
			q.Concurrency = 8
		}
		ride(t, c, listener.Of[Fares](), q)
	})
	t.Run("batches", func(t *testing.T) {
		withClock(t, func(t *testing.T, c *clocked) { ride(t, c, listener.Of[FareBatches](), hostbuilder.Queue{}) })
	})
	t.Run("with a rate", func(t *testing.T) {
		withClock(t, func(t *testing.T, c *clocked) {
			ride(t, c, listener.Of[Fares](), hostbuilder.Queue{Rate: "10/s", Concurrency: 8})
		})
	})
}

// With so few messages, one runs out of attempts before there are enough failures in a row.
func TestAnOutageParksNothingHoweverFewMessagesItMeets(t *testing.T) {
	for name, tc := range map[string]struct {
		instances, messages int
		apart               time.Duration
		retry               []time.Duration
	}{
		"one":            {instances: 1, messages: 1},
		"a trickle":      {instances: 1, messages: 5, apart: 3 * time.Minute},
		"a single retry": {instances: 1, messages: 3, retry: []time.Duration{time.Second}},
		"four instances": {instances: 4, messages: 3},
	} {
		t.Run(name, func(t *testing.T) {
			fits := func(q hostbuilder.Queue) bool { return takesABreaker(q) && q.Retry == nil && !q.PerInstance }
			onFareQueues(t, fits, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
				var handled atomic.Int64
				q.Breaker, q.Retry = "5,1m", tc.retry
				down := downUntil(20*time.Minute, &handled)
				for range tc.instances {
					c.start(q, func(ctx context.Context, r fareRun) error {
						if r.N == 1 { // a success just before the outage says nothing of it
							return nil
						}
						return down(ctx, r)
					})
				}
				c.send(0)
				c.wait()
				for key := range tc.messages {
					c.send(key)
					c.advance(tc.apart)
				}
				c.advance(30 * time.Minute)
				hosttest.Equal(t, "handled", handled.Load(), int64(tc.messages))
			})
		})
	}
}

func TestAPoisonMessageAmongHealthyOnesIsParkedAsWithNoBreaker(t *testing.T) {
	park := func(t *testing.T, c *clocked, l listener.Definition, q hostbuilder.Queue) (attempts []int) {
		q.Breaker = "5,1m"
		c.Start(c.builder(l, q, func(_ context.Context, r fareRun) error {
			if r.N == 1 {
				return errOutage
			}
			return nil
		}))
		c.send(distinctKeys(3)...)
		hosttest.Mentions(t, c.bus.Wait(t.Context()), "parked")
		return each(slices.DeleteFunc(c.take(), func(r fareRun) bool { return r.N != 1 }), attempt)
	}
	fits := func(q hostbuilder.Queue) bool { return takesABreaker(q) && q.Retry == nil }
	onFareQueues(t, fits, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		if q.Temporary || q.PerInstance {
			q.Concurrency = 2 // one stays with the failed message
		}
		hosttest.Equal(t, "attempts", park(t, c, listener.Of[Fares](), q), []int{1, 2, 3, 4})
	})
	withClock(t, func(t *testing.T, c *clocked) {
		attempts := park(t, c, listener.Of[FareBatches](), hostbuilder.Queue{})
		hosttest.Equal(t, "attempts in batches", slices.Compact(attempts), []int{1, 2, 3, 4})
	})
}

func TestWithNoRetriesOnlyTheFailuresThatOpenABreakerAreParked(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		var handled atomic.Int64
		c.start(hostbuilder.Queue{Breaker: "2,1m", Retry: []time.Duration{}}, downUntil(time.Hour, &handled))
		c.send(distinctKeys(10)...)
		hosttest.Mentions(t, c.bus.Advance(t.Context(), 2*time.Hour), "parked")
		hosttest.Equal(t, "handled", handled.Load(), 8)
	})
}

func TestALonePoisonMessageIsParkedOnceOthersSucceed(t *testing.T) {
	byDefault := func(q hostbuilder.Queue) bool { return takesABreaker(q) && q.Retry == nil }
	onFareQueues(t, byDefault, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		q.Breaker = "2,1m"
		c.start(q, func(_ context.Context, r fareRun) error {
			if r.N == 1 {
				return errOutage
			}
			return nil
		})
		c.send(1)
		c.advance(time.Hour) // alone, it cannot be told from an outage
		hosttest.Equal(t, "its attempt", slices.Max(each(c.take(), attempt)), 3)

		// On a partition, the other key is far behind.
		c.send(append(slices.Repeat([]int{1}, 200), 2)...)
		hosttest.Mentions(t, c.bus.Advance(t.Context(), time.Hour), "parked")
		runs := c.take()
		if runs[0].N == 1 {
			t.Error("the probe was the message that had failed, though there were others")
		}
		hosttest.Equal(t, "runs of the others", len(slices.DeleteFunc(runs, func(r fareRun) bool { return r.N == 1 })), 201)
	})
}

// Its retries wait in the host, so the count of attempts is not in the message unless that is moved.
func TestInstancesThatShareATemporaryQueueParkWhatOpensTheirBreakers(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		q := hostbuilder.Queue{Temporary: true, Breaker: "1,5m", Retry: []time.Duration{time.Minute, 10 * time.Minute}}
		for range 4 {
			c.start(q, func(_ context.Context, r fareRun) error {
				if r.N == 1 {
					return errOutage
				}
				return nil
			})
		}
		c.send(1)
		c.advance(90 * time.Second)
		hosttest.Equal(t, "attempts", each(c.take(), attempt), []int{1, 2})

		var err error
		for i := 0; i < 100 && err == nil; i++ {
			c.send(2)
			err = c.bus.Advance(t.Context(), 37*time.Minute)
		}
		hosttest.Mentions(t, err, "parked")
	})
}

func TestOnlyPassingFailuresInARowOpenABreaker(t *testing.T) {
	for name, between := range map[string]struct {
		err   error
		opens bool
	}{
		"a success":         {nil, false},
		"a permanent error": {exceptions.Permanent(errOutage), true},
		"Later":             {listener.Later(time.Hour), true},
	} {
		t.Run(name, func(t *testing.T) {
			withClock(t, func(t *testing.T, c *clocked) {
				results := []error{errOutage, between.err, between.err, errOutage, nil}
				c.start(hostbuilder.Queue{Breaker: "2,1m"}, func(_ context.Context, r fareRun) error { return results[r.N-1] })
				c.send(distinctKeys(len(results))...)
				_ = c.bus.Advance(t.Context(), 0) // permanent errors are parked
				want := []int{1, 2, 3, 4, 5}
				if between.opens {
					want = want[:4]
				}
				hosttest.Equal(t, "runs", each(c.take(), number), want)
			})
		})
	}
}

func TestAnOpenBreakerLeavesTheQueueToOthers(t *testing.T) {
	shared := func(q hostbuilder.Queue) bool { return retries(q) && !q.PerInstance }
	onFareQueues(t, shared, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		var handled atomic.Int64
		q.Breaker = "1,48h"
		c.start(q, downUntil(72*time.Hour, &handled))
		c.send(distinctKeys(50)...)
		c.wait()
		hosttest.Equal(t, "handled when Wait returns", handled.Load(), 0)
		c.start(q, downUntil(0, &handled))
		c.wait()
		hosttest.Equal(t, "handled by the other", handled.Load(), 50)
	})
}

func TestASlowProbeHoldsNothingBack(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.start(hostbuilder.Queue{Breaker: "1,1m", Concurrency: 8, Timeout: time.Hour}, func(ctx context.Context, r fareRun) error {
			if r.at >= time.Minute {
				<-ctx.Done()
			}
			return errOutage
		})
		c.send(distinctKeys(20)...)
		time.Sleep(time.Minute + 5*time.Second)
		c.take()
		c.start(hostbuilder.Queue{}, nil)
		synctest.Wait()
		hosttest.Equal(t, "runs beside the probe", len(c.take()), 19)
	})
}

func TestStepsThatSucceededDoNotRunAgainBehindABreaker(t *testing.T) {
	onFareQueues(t, retries, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		q.Breaker = "1,1m"
		c.Start(c.builder(listener.Of[FareChain](), q, func(_ context.Context, r fareRun) error {
			if r.method == "Mail" && r.at < 10*time.Minute {
				return errOutage
			}
			return nil
		}))
		c.send(1, 2, 3)
		c.advance(72 * time.Hour)
		hosttest.Equal(t, "runs of the first step", len(slices.DeleteFunc(c.take(), func(r fareRun) bool { return r.method != "Quote" })), 3)
	})
}

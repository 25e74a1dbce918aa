package host_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

func TestARateSpacesStartsEvenly(t *testing.T) {
	onFareQueues(t, nil, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		q.Rate = "2/m"
		c.start(q, nil)
		c.advance(time.Hour) // a quiet hour saves up nothing
		c.send(distinctKeys(50)...)
		c.advance(time.Minute)
		hosttest.Equal(t, "times", each(c.take(), moment), []time.Duration{time.Hour, time.Hour + 30*time.Second, time.Hour + time.Minute})

		before := c.bus.Now()
		c.wait()
		hosttest.Equal(t, "runs in Wait", len(c.take()), 47)
		hosttest.Equal(t, "the time that Wait took", c.bus.Now().Sub(before), 0)
	})
}

func TestARateCountsRetriesAndEachMessageOfABatch(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.start(hostbuilder.Queue{Rate: "1/h"}, laterOnce(errOutage))
		c.send(1)
		c.advance(2 * time.Hour)
		hosttest.Equal(t, "times", each(c.take(), moment), []time.Duration{0, time.Hour})
	})
	withClock(t, func(t *testing.T, c *clocked) {
		c.Start(c.builder(listener.Of[FareBatches](), hostbuilder.Queue{Rate: "10/m", Batch: 7}, nil))
		c.send(distinctKeys(50)...)
		c.advance(6 * time.Minute)
		times := each(c.take(), moment)
		hosttest.Equal(t, "runs", len(times), 50)
		for i := 10; i < len(times); i++ {
			if span := times[i] - times[i-10]; span < time.Minute {
				t.Fatalf("11 messages started within %v", span)
			}
		}
	})
}

func TestASlowRateLeavesTheBacklogToOthers(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		slow := c.start(hostbuilder.Queue{Rate: "1/h", Concurrency: 32}, nil)
		c.send(distinctKeys(40)...)
		c.advance(0)
		c.start(hostbuilder.Queue{}, nil)
		c.advance(0)
		hosttest.Equal(t, "runs, which leave out the slow instance's next", len(c.take()), 39)

		began := time.Now()
		hosttest.Must(t, slow.Close())
		hosttest.Equal(t, "the time that its stop took", time.Since(began), 0)
		c.advance(0)
		hosttest.Equal(t, "runs after that", len(c.take()), 1)
	})
}

func TestARateIsReachedByLongJobs(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.start(hostbuilder.Queue{Rate: "1/s", Concurrency: 32}, func(context.Context, fareRun) error {
			time.Sleep(time.Minute)
			return nil
		})
		c.send(distinctKeys(20)...)
		c.advance(0)
		hosttest.Equal(t, "the last start", c.take()[19].at, 19*time.Second)
	})
}

// slowToConsume takes a second over each subscription.
type slowToConsume struct{ bus.Bus }

func (b slowToConsume) Consume(ctx context.Context, s bus.Subscription) (bus.Consumer, error) {
	time.Sleep(time.Second)
	return b.Bus.Consume(ctx, s)
}

func TestAdvanceWaitsForAReplayToJoinItsQueue(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		hosttest.Must(t, c.Start(hostbuilder.New().WithAuditLog()).Close())
		c.send(1, 2)
		slow := wrapBus(func(b bus.Bus) bus.Bus { return slowToConsume{b} })
		c.Start(c.builder(listener.Of[Fares](), hostbuilder.Queue{Rate: "1/m"}, nil).Replay(host.Replay{}).RegisterDependencies(slow))
		c.send(3)
		c.advance(time.Hour)
		hosttest.Equal(t, "the minutes of the runs", each(c.take(), func(r fareRun) int { return int(r.at.Minutes()) }), []int{0, 1, 2})
	})
}

func TestALiveEventBehindAHeldReplayIsNoWorkToWaitFor(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		hosttest.Must(t, c.Start(hostbuilder.New().WithAuditLog()).Close())
		c.send(1, 2)
		c.Start(c.builder(listener.Of[Fares](), hostbuilder.Queue{PerInstance: true, Rate: "1/m"}, nil).Replay(host.Replay{}))
		time.Sleep(time.Second)
		c.send(3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		hosttest.Must(t, c.bus.Advance(ctx, time.Hour))
		hosttest.Equal(t, "runs", each(c.take(), number), []int{1, 2, 3})

		c.bus.Down() // for so long that the queue expires
		time.Sleep(2 * time.Hour)
		for n := 4; n <= 5; n++ {
			c.bus.Dispatch(bus.Message{ID: fmt.Sprint(n), Name: "Fare", RoutingKey: "fare", Body: fmt.Appendf(nil, `{"N":%d}`, n)})
		}
		c.bus.Up()
		time.Sleep(time.Second)
		c.sent = 5
		c.send(6)
		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		hosttest.Must(t, c.bus.Wait(ctx))
		hosttest.Equal(t, "runs after the outage", each(c.take(), number), []int{4, 5, 6})
	})
}

func TestWhatIsSkippedDoesNotCountTowardsARate(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		hosttest.Must(t, c.Start(c.builder(listener.Of[Fares](), hostbuilder.Queue{}, nil).WithAuditLog()).Close())
		c.send(distinctKeys(20)...)
		time.Sleep(time.Minute)
		from := c.bus.Now()
		c.send(0, 0)
		c.Start(c.builder(listener.Of[Fares](), hostbuilder.Queue{Rate: "1/h"}, nil).Replay(host.Replay{}).ListenFrom(from))
		c.advance(0)
		hosttest.Equal(t, "runs at once", each(c.take(), number), []int{21})
		c.advance(time.Hour)
		hosttest.Equal(t, "runs after an hour", each(c.take(), number), []int{22})
	})
}

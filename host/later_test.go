package host_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// laterOnce puts fare 1 off, the first time that it runs at the start.
func laterOnce(err error) func(context.Context, fareRun) error {
	var done atomic.Bool
	return func(_ context.Context, r fareRun) error {
		if r.N == 1 && !done.Swap(true) {
			return err
		}
		return nil
	}
}

func TestLaterComesOnTimeAndUsesNoAttempt(t *testing.T) {
	for _, d := range []time.Duration{300 * time.Millisecond, 90*time.Minute + 1500*time.Millisecond, 30 * 24 * time.Hour} {
		t.Run(d.String(), func(t *testing.T) {
			onFareQueues(t, nil, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
				c.start(q, laterOnce(listener.Later(d)))
				queues := c.bus.Queues()
				c.send(1)
				c.wait()
				c.send(1, 2)
				c.wait()
				first, second := []int{1, 2, 3}, []int{1}
				if q.Ordered {
					first, second = []int{1}, []int{1, 2, 3}
				} else if q.Partition != "" {
					first, second = []int{1, 3}, []int{1, 2}
				}
				hosttest.Equal(t, "runs at the start", slices.Sorted(slices.Values(each(c.take(), number))), first)
				c.advance(d - time.Millisecond)
				hosttest.Equal(t, "early runs", c.take(), nil)
				c.advance(time.Millisecond)
				runs := c.take()
				hosttest.Equal(t, "runs when it is due", each(runs, number), second)
				hosttest.Equal(t, "its attempt", runs[0].attempt, 1)
				hosttest.Equal(t, "queues", c.bus.Queues(), queues)
			})
		})
	}
}

func TestLaterHoldsForTheNextInstance(t *testing.T) {
	shared := func(q hostbuilder.Queue) bool { return !q.PerInstance }
	for how, leave := range map[string]func(*host.MicroserviceHost) error{
		"stop":  (*host.MicroserviceHost).Close,
		"pause": func(h *host.MicroserviceHost) error { return h.Pause("fares") },
	} {
		t.Run(how, func(t *testing.T) {
			onFareQueues(t, shared, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
				h := c.Start(c.builder(listener.Of[FareChain](), q, func(_ context.Context, r fareRun) error {
					if r.method == "Book" {
						return listener.Later(time.Hour)
					}
					return nil
				}))
				c.send(1)
				c.wait()
				hosttest.Equal(t, "steps at first", each(c.take(), method), []string{"Quote", "Book"})
				hosttest.Must(t, leave(h))
				c.Start(c.builder(listener.Of[FareChain](), q, nil))
				c.advance(2 * time.Hour)
				runs := c.take()
				hosttest.Equal(t, "steps after that", each(runs, method), []string{"Book", "Mail"})
				hosttest.Equal(t, "their times", each(runs, moment), []time.Duration{time.Hour, time.Hour})
			})
		})
	}
}

func TestLaterHoldsThroughAnOutage(t *testing.T) {
	onFareQueues(t, nil, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		c.start(q, laterOnce(listener.Later(time.Hour)))
		c.send(1)
		c.wait()
		c.bus.Down()
		c.bus.Up()
		c.advance(2 * time.Hour)
		hosttest.Equal(t, "times", each(c.take(), moment), []time.Duration{0, time.Hour})
	})
}

func TestWhatLaterComesTo(t *testing.T) {
	hour := listener.Later(time.Hour)
	for name, tc := range map[string]struct {
		err     error
		at      time.Duration
		attempt int
		parked  string
	}{
		"wrapped":             {err: fmt.Errorf("no seats: %w", hour), at: time.Hour, attempt: 1},
		"joined to nothing":   {err: errors.Join(nil, hour), at: time.Hour, attempt: 1},
		"joined to another":   {err: errors.Join(listener.Later(time.Minute), hour), at: time.Hour, attempt: 1},
		"joined to a failure": {err: errors.Join(errOutage, hour), at: time.Hour, attempt: 2},
		"zero":                {err: listener.Later(0), attempt: 1},
		"negative":            {err: listener.Later(math.MinInt64), attempt: 1},
		"huge":                {err: listener.Later(math.MaxInt64), parked: "30 days at most"},
		"permanent":           {err: exceptions.Permanent(hour), parked: "put off for 1h"},
	} {
		for _, kind := range []string{"one worker", "partition"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				withClock(t, func(t *testing.T, c *clocked) {
					c.start(fareQueues[kind], laterOnce(tc.err))
					c.send(1)
					if tc.parked != "" {
						hosttest.Mentions(t, c.bus.Wait(t.Context()), tc.parked)
						return
					}
					c.wait()
					c.advance(2 * time.Hour)
					runs := c.take()
					hosttest.Equal(t, "times", each(runs, moment), []time.Duration{0, tc.at})
					hosttest.Equal(t, "attempts", each(runs, attempt), []int{1, tc.attempt})
				})
			})
		}
	}
}

func TestLaterWithNoWaitDoesNotSpin(t *testing.T) {
	onFareQueues(t, nil, func(t *testing.T, c *clocked, q hostbuilder.Queue) {
		var runs atomic.Int64
		c.start(q, func(context.Context, fareRun) error {
			if runs.Add(1) > 100 {
				return nil
			}
			return listener.Later(-time.Second)
		})
		c.send(1)
		c.advance(950 * time.Millisecond)
		hosttest.Equal(t, "runs", runs.Load(), 11)
	})
}

func TestLaterPutsOffAWholeBatchInOneCall(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.Start(c.builder(listener.Of[FareBatches](), hostbuilder.Queue{}, laterOnce(listener.Later(time.Hour))))
		c.send(1, 2, 3, 4)
		c.wait()
		hosttest.Equal(t, "runs", each(c.take(), number), []int{1, 2, 3, 4})
		c.advance(time.Hour + time.Second)
		hosttest.Equal(t, "attempts after an hour", each(c.take(), attempt), []int{1, 1, 1, 1})
	})
}

// With no delay queue to wait in, more are put off than an instance keeps in hand.
func TestManyThatArePutOffHoldUpNoOther(t *testing.T) {
	for prefetch, many := range map[int]int{0: bus.MaxPutOff + 100, 1: 100} {
		t.Run(fmt.Sprint("prefetch ", prefetch), func(t *testing.T) {
			withClock(t, func(t *testing.T, c *clocked) {
				q := hostbuilder.Queue{Prefetch: prefetch, Retry: []time.Duration{}}
				c.start(q, func(_ context.Context, r fareRun) error {
					if r.N <= many && r.at == 0 {
						return listener.Later(3 * time.Second)
					}
					return nil
				})
				c.send(distinctKeys(many)...)
				c.wait()
				c.take()
				c.send(0)
				c.advance(2 * time.Second)
				hosttest.Equal(t, "runs meanwhile", each(c.take(), number), []int{many + 1})
				c.advance(time.Second)
				hosttest.Equal(t, "runs when they are due", len(c.take()), many)
			})
		})
	}
}

func TestThousandsThatArePutOffForLongLieStill(t *testing.T) {
	for _, kind := range []string{"no retries", "a short retry"} {
		t.Run(kind, func(t *testing.T) {
			withClock(t, func(t *testing.T, c *clocked) {
				const many = 2000
				moved := 0
				h := c.start(fareQueues[kind], func(context.Context, fareRun) error { return listener.Later(time.Hour) })
				c.send(distinctKeys(many)...)
				c.advance(3 * time.Second)
				hosttest.Must(t, h.Close())
				waiting := c.bus.Queue("fares").Messages()
				hosttest.Equal(t, "messages that the instance had in hand", len(waiting), many)
				for _, m := range waiting {
					if at, _ := m.Headers.Int(bus.HeaderPutOffAt); at != c.began.UnixNano() {
						moved++
					}
				}
				hosttest.Equal(t, "messages that have moved since", moved, 0)
			})
		})
	}
}

func TestAnInstanceWhoseQueueExpiredCatchesUpOnWhatItHadPutOff(t *testing.T) {
	for _, q := range []hostbuilder.Queue{{PerInstance: true}, {PerInstance: true, Partition: "Key"}} {
		withClock(t, func(t *testing.T, c *clocked) {
			h := c.Start(c.builder(listener.Of[Fares](), q, laterOnce(listener.Later(time.Hour))).WithAuditLog().Replay(host.Replay{}))
			hosttest.Must(t, h.WaitCaughtUp(t.Context()))
			for key := range 3 {
				c.send(key)
				time.Sleep(10 * time.Minute)
			}
			c.take()
			c.bus.Down()
			time.Sleep(2 * time.Hour)
			c.bus.Up()
			time.Sleep(time.Minute)
			hosttest.Equal(t, "runs after the outage", each(c.take(), number), []int{1})
		})
	}
}

// slowToCompact takes a second over each write of the marks.
type slowToCompact struct{ bus.Bus }

func (b slowToCompact) Compact(ctx context.Context, queue string, entry []byte, merge func([][]byte) []byte) error {
	time.Sleep(time.Second)
	return b.Bus.Compact(ctx, queue, entry, merge)
}

func TestTheNotesOnWhatWaitsInPlaceHoldUpNoWorkerAndOutrunNoPause(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		q := hostbuilder.Queue{Partition: "Key", Concurrency: 1}
		h := c.Start(c.builder(listener.Of[Fares](), q, func(context.Context, fareRun) error {
			return listener.Later(time.Hour)
		}).RegisterDependencies(wrapBus(func(b bus.Bus) bus.Bus { return slowToCompact{b} })))
		c.start(q, nil)
		c.send(distinctKeys(50)...)
		synctest.Wait()
		hosttest.Equal(t, "runs before the first write has ended", len(c.take()), 50)

		hosttest.Must(t, h.Pause("fares"))
		c.advance(59 * time.Minute)
		hosttest.Equal(t, "early runs", c.take(), nil)
		c.advance(2 * time.Minute)
		hosttest.Equal(t, "runs on the standby", len(c.take()), 50)
	})
}

type AskFare struct {
	publisher.DomainCommand[int] `queue:"desk"`
}

type FareDesk struct{ _ listener.Command[AskFare] }

func (FareDesk) Ask(AskFare) (int, error) { return 0, listener.Later(time.Hour) }

func TestACommandCannotWait(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		h := c.Start(hostbuilder.New().AddListeners(listener.Of[FareDesk]()))
		_, err := publisher.Send(t.Context(), h.Publisher(), AskFare{})
		hosttest.Mentions(t, err, "a command cannot wait")
		hosttest.Mentions(t, h.Pause("desk"), "only commands")
	})
}

type FareInbox struct {
	_      listener.Queue       `queue:"fares"`
	_      listener.Topic[Fare] `inbox:"true"`
	Handle fareHandler          `inject:""`
}

func (l *FareInbox) On(ctx context.Context, f Fare) error { return l.Handle(ctx, "On", f) }

func TestTheInboxRecordsNoRunThatIsPutOffOrLate(t *testing.T) {
	withClock(t, func(t *testing.T, c *clocked) {
		c.Start(c.builder(listener.Of[FareInbox](), hostbuilder.Queue{Timeout: time.Second}, func(ctx context.Context, r fareRun) error {
			if r.at < time.Minute {
				return listener.Later(time.Minute)
			}
			if r.attempt == 1 {
				<-ctx.Done()
			}
			return nil
		}).RegisterDependencies(outboxtest.Module()))
		c.send(1)
		c.advance(time.Hour)
		hosttest.Equal(t, "attempts", each(c.take(), attempt), []int{1, 1, 2})
	})
}

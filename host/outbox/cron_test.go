package outbox

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	modernc "modernc.org/sqlite"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/store/sqlite"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type sweep struct {
	publisher.DomainTask `queue:"elsewhere"`
}

// These are versions of one service.
type (
	sweepsAt2 struct {
		_ listener.Task[sweep] `queue:"sweeps" name:"Sweep" cron:"0 2 * * *"`
	}
	sweepsAt2And4 struct {
		_ listener.Task[sweep] `queue:"sweeps" name:"Sweep" cron:"0 2,4 * * *"`
	}
	sweepsAt3 struct {
		_ listener.Task[sweep] `queue:"sweeps" name:"Sweep" cron:"0 3 * * *"`
	}
	sweepsOften struct {
		_ listener.Task[sweep] `queue:"sweeps" name:"Sweep" cron:"*/10 * * * * *" concurrency:"1"`
	}
	sweepsNever struct {
		_ listener.Task[sweep] `queue:"sweeps" name:"Sweep"`
	}
)

func (*sweepsAt2) Sweep(sweep)     {}
func (*sweepsAt2And4) Sweep(sweep) {}
func (*sweepsAt3) Sweep(sweep)     {}
func (*sweepsOften) Sweep(sweep)   {}
func (*sweepsNever) Sweep(sweep)   {}

// calendar is a rig that knows each tick that its hosts' handlers have had.
type calendar struct {
	*rig
	midnight time.Time
	ticks    chan string // such as "1 02:00", with the days since midnight
}

// newCalendar begins at noon of day 0.
func newCalendar(r *rig) *calendar {
	c := &calendar{rig: r, midnight: r.testbus().Now().Truncate(day).Add(day), ticks: make(chan string, 100)}
	c.advanceTo(0, 12)
	return c
}

// inBubble gives test a calendar on SQLite, inside testing/synctest.
func inBubble(t *testing.T, test func(*testing.T, *calendar)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newCalendar(privateRig(t, hosttest.InMemory(t)))) })
}

func privateRig(t *testing.T, e *hosttest.Env) *rig {
	db := sqlite.OpenPrivate(&modernc.Driver{}, t.TempDir())
	t.Cleanup(func() { hosttest.Must(t, db.Close()) })
	return (&rig{Env: e, t: t, db: db, admin: db}).ready()
}

func (c *calendar) advanceTo(days, hours time.Duration) {
	c.t.Helper()
	c.advance(c.midnight.Add(days*day + hours*time.Hour).Sub(c.testbus().Now()))
}

func deploy[L any](c *calendar, middleware ...publisher.Middleware) *host.MicroserviceHost {
	_, h := c.start(hostbuilder.New().AddListeners(listener.Of[L]()).UsePublishMiddleware(middleware...).
		UseHandlerMiddleware(func(ctx context.Context, _ listener.Call, next func(context.Context) error) error {
			at := listener.Delivery(ctx).Time.UTC()
			c.ticks <- fmt.Sprint(int(at.Sub(c.midnight)/day), at.Format(" 15:04:05.9"))
			return next(ctx)
		}))
	return h
}

func (c *calendar) stop(hosts ...*host.MicroserviceHost) {
	for _, h := range hosts {
		hosttest.Must(c.t, h.Close())
	}
}

func (c *calendar) expectTicks(want ...string) {
	c.t.Helper()
	c.wait()
	var got []string
	for len(c.ticks) > 0 {
		got = append(got, <-c.ticks)
	}
	hosttest.Equal(c.t, "ticks", got, want)
}

func TestThreeInstancesPublishEachTickOnceAndTheLatestAfterDowntime(t *testing.T) {
	inMemory(t, drivers, 6, func(t *testing.T, r *rig) {
		c := newCalendar(r)
		three := func() []*host.MicroserviceHost {
			return []*host.MicroserviceHost{deploy[sweepsAt2](c), deploy[sweepsAt2](c), deploy[sweepsAt2](c)}
		}
		c.stop(three()...)
		c.expectTicks()
		c.advanceTo(1, 12)
		hosts := three()
		c.advanceTo(3, 12)
		c.expectTicks("1 02:00:00", "2 02:00:00", "3 02:00:00")

		c.stop(hosts...)
		c.advanceTo(400, 1)
		c.stop(three()...)
		three()
		c.expectTicks("399 02:00:00")
	})
}

func TestATickHasOneIDWhoeverPublishesIt(t *testing.T) {
	inBubble(t, func(t *testing.T, c *calendar) {
		ids := make(chan string, 9)
		keep := func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
			ids <- msgs[0].ID
			return next(ctx)
		}
		deploy[sweepsAt2](c, keep)
		deploy[sweepsAt2](c, keep)
		second := *c
		second.rig = privateRig(t, c.Env)
		deploy[sweepsAt2](&second, keep)
		c.advanceTo(2, 12)
		if a, b, c, d := <-ids, <-ids, <-ids, <-ids; a != b || c != d || a == c || len(ids) > 0 {
			t.Errorf("two ticks from two databases have the ids %q, and %d more", []string{a, b, c, d}, len(ids))
		}
	})
}

func TestChangingOrRemovingACronTagLeavesNoOldTick(t *testing.T) {
	inBubble(t, func(t *testing.T, c *calendar) {
		h := deploy[sweepsAt2](c)
		c.advanceTo(1, 12)
		c.stop(h)
		h = deploy[sweepsAt3](c)
		c.advanceTo(2, 12)
		c.expectTicks("1 02:00:00", "2 03:00:00")

		c.stop(h)
		c.advanceTo(3, 12)
		h = deploy[sweepsAt2](c)
		c.expectTicks()

		untagged := deploy[sweepsNever](c)
		c.stop(h)
		c.advanceTo(5, 12)
		c.stop(untagged)
		deploy[sweepsAt2](c)
		c.advanceTo(6, 12)
		c.expectTicks("6 02:00:00")
	})
}

func TestTwoCronTagsSideBySideShareTheirTicksAndTheOneThatStaysCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, c *calendar) {
		old, canary := deploy[sweepsAt2](c), deploy[sweepsAt2And4](c)
		c.advanceTo(1, 12)
		c.expectTicks("1 02:00:00", "1 04:00:00")

		c.stop(canary, old)
		c.advanceTo(2, 12)
		old, canary = deploy[sweepsAt2](c), deploy[sweepsAt2And4](c)
		c.expectTicks("2 02:00:00")
		c.stop(old)
		c.advanceTo(3, 12)
		c.stop(canary)
		deploy[sweepsAt2](c)
		c.advanceTo(4, 12)
		c.expectTicks("3 02:00:00", "3 04:00:00", "4 02:00:00")
	})
}

// It may be killed, and then cannot note its rule as it stops.
func TestAnInstanceThatStaysNotesItsRuleWhileItRuns(t *testing.T) {
	inBubble(t, func(t *testing.T, c *calendar) {
		deploy[sweepsAt2](c)
		c.stop(deploy[sweepsAt3](c))
		c.awaitCount("nijn_cron WHERE rule = '0 2 * * * UTC'", 1)
	})
}

func TestOnlyDowntimeSkipsTicks(t *testing.T) {
	inBubble(t, func(t *testing.T, c *calendar) {
		var broken atomic.Bool
		h := deploy[sweepsOften](c, func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error {
			if err := next(ctx); err != nil || !broken.Load() {
				return err
			}
			return errBroken
		})
		failFor := func(d time.Duration) {
			broken.Store(true)
			time.Sleep(d)
			broken.Store(false)
		}
		failFor(25 * time.Second)
		c.expectTicks("0 12:00:10", "0 12:00:20")
		c.Log.Await("cannot publish a cron tick", "Sweep", "broken")
		failFor(50 * time.Second)
		c.expectTicks("0 12:01:10")
		c.stop(h)
		time.Sleep(20 * time.Second)
		deploy[sweepsOften](c)
		c.expectTicks("0 12:01:30")
		c.testbus().Down()
		time.Sleep(40 * time.Second)
		c.testbus().Up()
		c.expectTicks("0 12:01:40", "0 12:01:50", "0 12:02:00", "0 12:02:10")
	})
}

func TestAJobThatIsAheadOfTheClockIsLogged(t *testing.T) {
	inBubble(t, func(_ *testing.T, c *calendar) {
		c.stop(deploy[sweepsAt2](c))
		c.exec("UPDATE nijn_cron SET until = until + ?", int64(day))
		deploy[sweepsAt2](c)
		c.Log.Await("a clock that was ahead", "Sweep")
	})
}

func TestCronWithoutTheOutboxIsAMistake(t *testing.T) {
	_, err := hostbuilder.New().WithBus(hosttest.InMemory(t).Bus).AddListeners(listener.Of[sweepsAt2]()).CreateHost()
	hosttest.Mentions(t, err, `task "Sweep" on queue "sweeps"`, "cron", "outbox.Module()")
}

func TestTheLatestTickIsFoundInFewSteps(t *testing.T) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Unix(1e9, 0)
	for range 2000 {
		period := pick(drawer{random}, time.Minute, 7*time.Minute, day, 400*day)
		from := start.Add(time.Duration(random.Int64N(int64(day))))
		now := from.Add(time.Duration(random.Int64N(int64(pick(drawer{random}, time.Minute, day, 3650*day)))))
		now = now.Truncate(pick(drawer{random}, 1, period))
		want, steps := now.Truncate(period), 0
		if !want.After(from) {
			want = time.Time{}
		}
		got := latestTick(func(after time.Time) time.Time { steps++; return after.Truncate(period).Add(period) }, from, now)
		if !got.Equal(want) || steps > 60 {
			t.Fatalf("every %v from %v to %v: got %v in %d steps, want %v", period, from, now, got, steps, want)
		}
	}
}

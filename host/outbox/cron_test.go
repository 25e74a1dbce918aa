package outbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"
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

// diary is a rig that knows each tick that its hosts' handlers have had.
type diary struct {
	*rig
	midnight time.Time
	ticks    chan string // such as "1 02:00", with the days since midnight
}

// newDiary begins at noon of day 0.
func newDiary(r *rig) *diary {
	c := &diary{rig: r, midnight: r.testbus().Now().Truncate(day).Add(day), ticks: make(chan string, 100)}
	c.advanceTo(0, 12)
	return c
}

// inBubble gives test a diary on SQLite, inside testing/synctest.
func inBubble(t *testing.T, test func(*testing.T, *diary)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newDiary(privateRig(t, hosttest.InMemory(t)))) })
}

func privateRig(t *testing.T, e *hosttest.Env) *rig {
	db := sqlite.OpenPrivate(&modernc.Driver{}, t.TempDir())
	t.Cleanup(func() { hosttest.Must(t, db.Close()) })
	return (&rig{Env: e, t: t, db: db, admin: db}).ready()
}

func (c *diary) advanceTo(days, hours time.Duration) {
	c.t.Helper()
	c.advance(c.midnight.Add(days*day + hours*time.Hour).Sub(c.testbus().Now()))
}

func deploy[L any](c *diary, middleware ...publisher.Middleware) *host.MicroserviceHost {
	_, h := c.start(hostbuilder.New().AddListeners(listener.Of[L]()).UsePublishMiddleware(middleware...).
		UseHandlerMiddleware(func(ctx context.Context, _ listener.Call, next func(context.Context) error) error {
			at := listener.Delivery(ctx).Time.UTC()
			c.ticks <- fmt.Sprint(int(at.Sub(c.midnight)/day), at.Format(" 15:04:05.9"))
			return next(ctx)
		}))
	return h
}

func (c *diary) stop(hosts ...*host.MicroserviceHost) {
	for _, h := range hosts {
		hosttest.Must(c.t, h.Close())
	}
}

func (c *diary) expectTicks(want ...string) {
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
		c := newDiary(r)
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
		hosts = three()
		c.wait()
		c.stop(hosts...)
		three()
		c.expectTicks("399 02:00:00")
	})
}

func TestATickHasOneIDWhoeverPublishesIt(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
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
	inBubble(t, func(t *testing.T, c *diary) {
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

func TestATickThatBothTagsHaveOutlastsTheDeployThatChangesThem(t *testing.T) {
	inBubble(t, func(_ *testing.T, c *diary) {
		c.stop(deploy[sweepsAt2](c))
		c.advanceTo(1, 3)
		deploy[sweepsAt2And4](c)
		deploy[sweepsAt2And4](c)
		c.expectTicks("1 02:00:00")
	})
}

func TestTwoCronTagsSideBySideShareTheirTicksAndTheOneThatStaysCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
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
	inBubble(t, func(t *testing.T, c *diary) {
		deploy[sweepsAt2](c)
		c.stop(deploy[sweepsAt3](c))
		c.awaitCount("nijn_cron WHERE rule = '0 2 * * * UTC'", 1)
	})
}

func TestOnlyDowntimeSkipsTicks(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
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

func TestATestThatHasAdvancedLeavesTheNextItsTicks(t *testing.T) {
	inMemory(t, []string{"pgx", "sqlite"}, 4, func(t *testing.T, r *rig) {
		for range 2 {
			r.Env = hosttest.InMemory(t)
			c := newDiary(r)
			h := deploy[sweepsAt2](c)
			c.advanceTo(2, 12)
			c.expectTicks("1 02:00:00", "2 02:00:00")
			c.stop(h)
		}
		r.Log.Await("a clock that was ahead", "Sweep")
	})
}

// settableClock is a bus with a clock that can be wrong.
type settableClock struct {
	bus.Bus
	bus.Clock
	ahead atomic.Int64
}

func (s *settableClock) Now() time.Time { return s.Clock.Now().Add(time.Duration(s.ahead.Load())) }

func (s *settableClock) Settings() bus.Settings {
	settings := s.Bus.Settings()
	settings.Clock = s
	return settings
}

// withOwnClock returns c for an instance whose clock the test can set.
func (c diary) withOwnClock() (*diary, *settableClock) {
	clock := &settableClock{Bus: c.Bus, Clock: c.Bus.Settings().Clock}
	c.rig = new(*c.rig)
	c.Env = new(*c.Env)
	c.Bus = clock
	return &c, clock
}

func TestAJobGoesOnOnceAClockThatWasAheadIsPutRight(t *testing.T) {
	inBubble(t, func(_ *testing.T, c *diary) {
		wrong, clock := c.withOwnClock()
		deploy[sweepsAt2](wrong)
		clock.ahead.Store(int64(100 * day))
		c.expectTicks("100 02:00:00")
		clock.ahead.Store(0)
		time.Sleep(2 * noteRulesEvery)
		c.advanceTo(1, 12)
		c.expectTicks("1 02:00:00")
	})
}

func TestAnInstanceWhoseClockIsBehindRepeatsNoTick(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		wrong, clock := diary{rig: r}.withOwnClock()
		clock.ahead.Store(int64(-3 * day))
		last := time.Now().Add(-day).UnixNano()
		r.exec("INSERT INTO nijn_cron VALUES ('', 'sweeps', 'Sweep', '0 2 * * * UTC', $1, $1)", last)
		deploy[sweepsAt2](wrong)
		hosttest.Equal(t, "jobs that have kept their last tick", r.count(fmt.Sprint("nijn_cron WHERE last_tick = ", last)), 1)
	})
}

func TestMiddlewareOnATickMayUseTheDatabaseAndPanic(t *testing.T) {
	inMemory(t, []string{"pgx", "sqlite"}, 4, func(t *testing.T, r *rig) {
		c, calls := newDiary(r), new(atomic.Int32)
		deploy[sweepsAt2](c, func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error {
			if calls.Add(1) == 1 {
				panic("no tenant")
			}
			return errors.Join(r.query(ctx, "INSERT INTO effects VALUES (1)"), next(ctx))
		})
		c.advanceTo(1, 12)
		c.expectTicks("1 02:00:00")
	})
}

type shift int

func (shift) MarshalText() ([]byte, error) { return nil, errBroken }

type handOver struct {
	publisher.DomainTask `queue:"shifts"`
	To                   shift
}

type shifts struct {
	_ listener.Task[handOver] `cron:"@daily"`
}

func (*shifts) HandOver(handOver) {}

func TestACronTaskThatCannotBeSentIsAMistake(t *testing.T) {
	r := privateRig(t, hosttest.InMemory(t))
	h := r.Create(hostbuilder.New().AddListeners(listener.Of[shifts]()).RegisterDependencies(r.supply(), Module()))
	hosttest.Mentions(t, h.StartListening(t.Context()), `task "handOver"`, "zero value", "broken")
}

func TestAFlushBeforeTheStartPublishesNoTick(t *testing.T) {
	inBubble(t, func(t *testing.T, c *diary) {
		var box *Outbox
		c.Create(hostbuilder.New().AddListeners(listener.Of[sweepsAt2]()).RegisterDependencies(c.supply(), Module(), fx.Populate(&box)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		hosttest.Must(t, box.Flush(ctx))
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

package outboxtest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type closeBooks struct {
	publisher.DomainTask `queue:"books"`
}

type nightShift struct {
	_ listener.Task[closeBooks] `cron:"30 2 * * *" zone:"Europe/Amsterdam"`

	Runs chan time.Time `inject:""`
}

func (n *nightShift) Close(ctx context.Context, _ closeBooks) { n.Runs <- listener.Delivery(ctx).Time }

func TestAYearOfANightlyJob(t *testing.T) {
	t.Parallel()
	amsterdam, err := time.LoadLocation("Europe/Amsterdam")
	hosttest.Must(t, err)
	e, runs := hosttest.InMemory(t), make(chan time.Time, 400)
	b := e.Bus.(*testbus.Bus)
	year := b.Now().Year() + 2
	start := time.Date(year, 1, 1, 0, 0, 0, 0, amsterdam)
	hosttest.Must(t, b.Advance(t.Context(), start.Sub(b.Now())))
	e.Start(hostbuilder.New().AddListeners(listener.Of[nightShift]()).RegisterDependencies(outboxtest.Module(), fx.Supply(runs)))

	hosttest.Must(t, b.Advance(t.Context(), 365*24*time.Hour))
	if len(runs) != 365 {
		t.Fatalf("%d runs, want 365", len(runs))
	}
	byClock := map[string]int{}
	for day := 1; day <= 365; day++ {
		tick := (<-runs).In(amsterdam)
		hosttest.Equal(t, "the day of a run", tick.YearDay(), day)
		byClock[tick.Format(time.TimeOnly)]++
	}
	hosttest.Equal(t, "runs by the clock's reading", byClock, map[string]int{"02:30:00": 364, "03:00:00": 1})
}

func TestScheduledMessagesAndTicksFollowABubblesClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, runs := hosttest.InMemory(t), make(chan time.Time, 4)
		h := e.Start(hostbuilder.New().AddListeners(listener.Of[nightShift]()).RegisterDependencies(outboxtest.Module(), fx.Supply(runs)))
		tick := time.Date(2000, 1, 1, 1, 30, 0, 0, time.UTC) // a bubble begins at midnight that day
		hosttest.Must(t, e.Bus.(*testbus.Bus).Advance(t.Context(), time.Until(tick)-5*time.Second))
		now := e.Bus.(*testbus.Bus).Now
		due := now().Add(1500*time.Millisecond + time.Nanosecond)
		hosttest.Must(t, h.Publisher().With(publisher.At(due)).Publish(t.Context(), closeBooks{}))
		for _, want := range []time.Time{due, tick} {
			if stamp := hosttest.Receive(t, runs); !stamp.Equal(want) || !now().Equal(want) {
				t.Errorf("a run stamped %v at %v, want both to be %v", stamp, now(), want)
			}
		}
	})
}

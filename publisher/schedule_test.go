package publisher_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestWhatCannotBeScheduledIsRefused(t *testing.T) {
	e, ctx := hosttest.InMemory(t), t.Context()
	tap(t, e, "#")
	p, soon := e.Start(hostbuilder.New()).Publisher(), publisher.After(time.Second)
	for _, tc := range []struct {
		name string
		p    *publisher.Publisher
		want string
	}{
		{"no outbox", p.With(soon), "outbox.Module()"},
		{"no host", publisher.New(e.Bus).With(publisher.After(0)), "outbox.Module()"},
		{"zero time", p.With(publisher.At(time.Time{})), "due at 0001-01-01"},
		{"milliseconds as seconds", p.With(publisher.At(time.Unix(1.8e12, 0))), "before 2262"},
		{"longest duration", p.With(publisher.After(math.MaxInt64)), "before 2262"},
		{"id alone", p.With(publisher.ScheduleID("a")), "add publisher.After"},
		{"one id for two", p.With(soon, publisher.ScheduleID("a")), "there are 2"},
	} {
		t.Run(tc.name, func(t *testing.T) { hosttest.Mentions(t, tc.p.Publish(ctx, measured{}, measured{}), tc.want) })
	}
	for id, want := range map[string]string{"": "empty", strings.Repeat("x", 256): "256 bytes", "a\x00": "not text", "\xff": "not text", "nijn-a": "reserved"} {
		_, err := p.Cancel(ctx, id)
		hosttest.Mentions(t, err, want)
		hosttest.Mentions(t, p.With(soon, publisher.ScheduleID(id)).Publish(ctx, measured{}), "publisher.ScheduleID", want)
	}
	_, err := p.Cancel(ctx, "a")
	hosttest.Mentions(t, err, "outbox.Module()")
	_, err = publisher.Send(ctx, p.With(soon), QuotePostage{})
	hosttest.Mentions(t, err, "QuotePostage", "publish a task")
	hosttest.Equal(t, "messages sent", e.Bus.(*testbus.Bus).Queue("tap").Len(), 0)
}

func TestStampsFollowTheBusAndDeadlinesRealTime(t *testing.T) {
	b, ctx := testbus.New(), t.Context()
	hosttest.Must(t, b.Advance(ctx, 1000*time.Hour))
	before, seen := b.Now(), 0
	p := publisher.New(b).With(publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		deadline, _ := msgs[0].Headers.Int(bus.HeaderDeadline)
		if seen++; msgs[0].Time().Before(before) || deadline > before.UnixNano() {
			t.Errorf("%s is stamped %v with deadline %v, on a bus at %v", msgs[0].Name, msgs[0].Time(), time.Unix(0, deadline), before)
		}
		return next(ctx)
	}))
	hosttest.Must(t, p.Publish(ctx, measured{}))
	_, _ = publisher.Send(ctx, p, QuotePostage{}) // nobody serves it
	hosttest.Equal(t, "messages", seen, 2)
}

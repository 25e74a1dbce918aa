package testbus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func TestAdvanceRunsEachAtItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		start, realStart := b.Now(), time.Now()
		var seen []string
		serve(t, b, "q", func(d *bus.Delivery) {
			age := b.Now().Sub(start)
			seen = append(seen, fmt.Sprint(d.Name, " ", age))
			if d.Name == "minute" && age < 3*time.Minute || age == 0 {
				must(t, d.Move("q."+d.Name, nil))
			} else {
				d.Ack()
			}
		})
		b.Queue("q").Enqueue(bus.Message{Name: "hour"})
		b.Queue("q").Enqueue(bus.Message{Name: "minute"})

		must(t, b.Advance(t.Context(), time.Hour-time.Nanosecond))
		want := []string{"hour 0s", "minute 0s", "minute 1m0s", "minute 2m0s", "minute 3m0s"}
		if !slices.Equal(seen, want) {
			t.Errorf("just before the hour it has run %q, want %q", seen, want)
		}
		must(t, b.Advance(t.Context(), time.Nanosecond))
		if want = append(want, "hour 1h0m0s"); !slices.Equal(seen, want) {
			t.Errorf("on the hour it has run %q, want %q", seen, want)
		}
		if moved, took := b.Now().Sub(start), time.Since(realStart); moved != time.Hour || took != 0 {
			t.Errorf("the clock has moved by %v in %v, want an hour at once", moved, took)
		}
	})
}

func TestAdvanceWaitsForOtherPrefixesAndEndsHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New().WithPrefix("a")
		other, start := b.WithPrefix("b"), b.Now()
		var held time.Duration
		serve(t, other, "q", func(d *bus.Delivery) {
			d.Hold(t.Context(), time.Minute)
			held = other.Now().Sub(start)
			must(t, d.Move("q.error", nil))
		})
		other.Queue("q").Enqueue(bus.Message{Name: "held"})
		must(t, b.Advance(t.Context(), time.Hour))
		if held != time.Minute {
			t.Errorf("it was held for %v, want a minute", held)
		}
		wantText(t, other.Advance(t.Context(), 0), `"held" was parked in "q.error"`)
	})
}

func TestAdvanceFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		start := b.Now()
		wantText(t, b.Advance(t.Context(), -time.Second), "only goes forward")
		wantText(t, b.Advance(t.Context(), 270*365*24*time.Hour), "not past the year 2260")

		serve(t, b, "q", func(*bus.Delivery) {})
		b.Queue("q").Enqueue(bus.Message{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := b.Advance(ctx, time.Hour)
		if wantText(t, err, `queue "q"`); !errors.Is(err, context.DeadlineExceeded) || b.Now().Sub(start) != time.Second {
			t.Errorf("with a handler at work the clock moved by %v: %v", b.Now().Sub(start), err)
		}
	})
}

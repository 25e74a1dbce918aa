package testbus_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

// begin returns f's result to come, once f waits.
func begin(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	synctest.Wait()
	return result
}

func callError(ctx context.Context, b *testbus.Bus) error {
	_, err := b.Call(ctx, named("command"))
	return err
}

func TestDownBoundsEachWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx := testbus.New(), t.Context()
		b.Down()
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		for _, tc := range []struct {
			name string
			do   func() error
			took time.Duration
			want error
		}{
			{"Publish with a deadline", func() error { return b.Publish(brief, named("a")) }, time.Second, context.DeadlineExceeded},
			{"Publish", func() error { return b.Publish(ctx, named("a")) }, 30 * time.Second, bus.ErrUnavailable},
			{"Declare", func() error { return b.Declare(ctx, topology("q")) }, 30 * time.Second, bus.ErrUnavailable},
			{"Call", func() error { return callError(ctx, b) }, 5 * time.Second, bus.ErrUnavailable},
			{"Health", b.Health, 0, bus.ErrUnavailable},
			{"Wait", func() error { return b.Wait(ctx) }, 0, bus.ErrUnavailable},
			{"a bad message", func() error { return b.Publish(ctx, bus.Message{Expiration: "x"}) }, 0, bus.ErrLimit},
		} {
			start := time.Now()
			wantIs(t, tc.name, tc.do(), tc.want)
			if took := time.Since(start); took != tc.took {
				t.Errorf("%s took %v, want %v", tc.name, took, tc.took)
			}
		}
		wantNames(t, testbus.Published[bus.Message](b))

		waiting := begin(func() error { return b.Publish(ctx, named("a")) })
		must(t, b.Close())
		wantIs(t, "Publish at Close", <-waiting, bus.ErrClosed)
	})
}

func TestDownTakesDeliveriesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, ctx, start := testbus.New(), t.Context(), time.Now()
		c := consume(t, b, "q", 3)
		must(t, b.Publish(ctx, named("acked"), named("moved")))
		calling := begin(func() error { return callError(ctx, b) })
		first, second := <-c.Deliveries(), <-c.Deliveries()
		holding := begin(func() error {
			if first.Hold(ctx, time.Hour) {
				return errors.New("the hold outlasted its delivery")
			}
			return nil
		})

		b.Down()
		b.Down()
		wantIs(t, "the waiting call", <-calling, bus.ErrUnknownOutcome)
		must(t, <-holding)
		wantIs(t, "the consumer's Health", c.Health(), bus.ErrUnavailable)
		first.Ack()
		b.Dispatch(named("dispatched"))
		if n, took := len(c.Deliveries()), time.Since(start); n != 0 || took != 0 {
			t.Errorf("%d deliveries wait after %v; want none, at once", n, took)
		}

		b.Up()
		b.Up()
		must(t, errors.Join(b.Health(), c.Health(), second.Move("q.error", nil)))
		var again []bus.Message
		for range 4 {
			d := <-c.Deliveries()
			again = append(again, d.Message)
			d.Ack()
		}
		wantNames(t, again, "acked", "moved", "command", "dispatched")
		wantQueue(t, b, "q.error")
		must(t, b.Wait(ctx))
	})
}

func TestWaitCoversAPublishThatRodeOutTheOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		var handled []bus.Message
		serve(t, b, "q", func(d *bus.Delivery) {
			handled = append(handled, d.Message)
			d.Ack()
		})
		b.Down()
		waiting := begin(func() error { return b.Publish(t.Context(), named("patient")) })
		b.Up()
		must(t, b.Wait(t.Context()))
		wantNames(t, handled, "patient")
		must(t, <-waiting)
	})
}

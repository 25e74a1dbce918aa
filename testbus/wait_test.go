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

func TestWaitFollowsAChainOfHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, done := testbus.New(), false
		serve(t, b, "first", func(d *bus.Delivery) {
			<-time.After(time.Second)
			b.Dispatch(bus.Message{RoutingKey: "second"})
			d.Ack()
		})
		serve(t, b, "second", func(d *bus.Delivery) {
			<-time.After(time.Second)
			done = true
			d.Ack()
		})
		b.Dispatch(bus.Message{RoutingKey: "first"})
		must(t, b.Wait(t.Context()))
		if !done {
			t.Error("Wait returned before the second handler did")
		}
	})
}

func TestWaitSkipsDelaysEarliestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := testbus.New(), time.Now()
		var seen []bus.Message
		serve(t, b, "q", func(d *bus.Delivery) {
			seen = append(seen, d.Message)
			if d.Exchange == "" {
				d.Ack()
			} else {
				must(t, d.Move("q."+d.Name, nil))
			}
		})
		must(t, b.Declare(t.Context(), topology("unserved")))
		b.Queue("unserved.minute").Enqueue(bus.Message{Name: "stays"})
		must(t, b.Publish(t.Context(),
			bus.Message{Exchange: "nijn", RoutingKey: "q.key", Name: "hour"},
			bus.Message{Exchange: "nijn", RoutingKey: "q.key", Name: "minute"}))
		must(t, b.Wait(t.Context()))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("Wait took %v", waited)
		}
		wantQueue(t, b, "unserved.minute", "stays")

		<-time.After(2 * time.Hour)
		synctest.Wait()
		wantNames(t, seen, "hour", "minute", "minute", "hour")
		if last := seen[len(seen)-1]; last.RoutingKey != "q" || last.Key() != "q.key" {
			t.Errorf("released with RoutingKey %q and Key %q", last.RoutingKey, last.Key())
		}
		wantQueue(t, b, "unserved", "stays")
	})
}

func TestWaitNamesWhatWasParkedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		serve(t, b, "q", func(d *bus.Delivery) {
			must(t, d.Move("q.error", bus.Headers{bus.HeaderError: "no " + d.Name + "\x1b"}))
		})
		b.Queue("q").Enqueue(bus.Message{Name: "A"})
		b.Queue("q").Enqueue(bus.Message{Name: "B"})
		wantText(t, b.Wait(t.Context()), `"q.error"`, `"A"`, `"no A\x1b"`, `"B"`, `"no B\x1b"`)
		must(t, b.Wait(t.Context()))
		wantQueue(t, b, "q.error", "A", "B")
	})
}

func TestWaitNamesBusyQueuesAndEndsWhenTheyStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		c := consume(t, b, "stuck", 1)
		for range 3 {
			b.Queue("stuck").Enqueue(bus.Message{})
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := b.Wait(ctx)
		wantText(t, err, `queue "stuck" (1 unsettled, 2 waiting)`)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		time.AfterFunc(time.Second, c.Stop)
		must(t, b.Wait(t.Context()))
	})
}

func TestWaitEndsAnEndlessRetryWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, attempts := testbus.New(), 0
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		serve(t, b, "q", func(d *bus.Delivery) {
			if attempts++; attempts == 100 {
				cancel()
			}
			must(t, d.Move("q.hour", nil))
		})
		b.Queue("q").Enqueue(bus.Message{})
		wantText(t, b.Wait(ctx), `queue "q"`, "canceled")
	})
}

func TestWaitReportsWhatCouldNotBeSent(t *testing.T) {
	b := testbus.New(testbus.WithSettings(bus.Settings{MaxBody: 1}))
	b.Dispatch(bus.Message{RoutingKey: "unbound"})
	must(t, b.Wait(t.Context()))
	b.Queue("q").Enqueue(bus.Message{Name: "Large", Body: []byte("12")})
	b.Dispatch(bus.Message{Name: "Astray", Exchange: "absent"})
	wantText(t, b.Wait(t.Context()), `Enqueue of message "Large"`, "2 bytes", `Dispatch of message "Astray"`, `no exchange "absent"`)
}

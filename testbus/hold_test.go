package testbus_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func TestWaitSkipsHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := testbus.New(), time.Now()
		serve(t, b, "q", func(d *bus.Delivery) {
			if d.Hold(t.Context(), time.Minute) && d.Hold(t.Context(), time.Hour) {
				d.Ack()
			}
		})
		for range 3 {
			b.Queue("q").Enqueue(bus.Message{})
		}
		must(t, b.Wait(t.Context()))
		wantQueue(t, b, "q")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("Wait took %v, want no time", waited)
		}
	})
}

package testbus_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func streamOf(keep bus.Retention) bus.Subscription {
	return bus.Subscription{Queue: "log", Workers: 1, Prefetch: 2, Topology: bus.Topology{Queues: []bus.Queue{
		{Name: "log", Kind: bus.Stream, Retention: keep, Position: "log.position", Bindings: []bus.Binding{{Exchange: "nijn", Pattern: "#"}}},
		{Name: "log.position", Kind: bus.Quorum, Ordered: true},
	}}}
}

func read(t *testing.T, b *testbus.Bus, s bus.Subscription) bus.Consumer {
	t.Helper()
	c, err := b.Consume(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func stamped(name string, at time.Time) bus.Message {
	return bus.Message{Name: name, Headers: bus.Headers{bus.HeaderTime: at.UnixNano()}, Body: make([]byte, 10)}
}

func record(b *testbus.Bus, names ...string) {
	for _, name := range names {
		b.Dispatch(stamped(name, time.Now()))
	}
}

// wantRead acknowledges all that c can be given now, and checks the names.
func wantRead(t *testing.T, c bus.Consumer, names ...string) {
	t.Helper()
	var got []bus.Message
	for len(c.Deliveries()) > 0 {
		d := <-c.Deliveries()
		got = append(got, d.Message)
		d.Ack()
	}
	wantNames(t, got, names...)
}

func TestRetention(t *testing.T) {
	for name, keep := range map[string]bus.Retention{"age": {MaxAge: 150 * time.Second}, "size": {MaxBytes: 20}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, s, start := testbus.New().WithPrefix("Todo"), streamOf(keep), time.Now()
				must(t, read(t, b, s).Close(t.Context()))
				for _, name := range []string{"1", "2", "3"} {
					record(b, name)
					time.Sleep(time.Minute)
				}
				c := read(t, b, s)
				if got := c.History(); got.Left != 2 || !got.Begins.Equal(start.Add(time.Minute)) {
					t.Errorf("with its place gone, History = %+v, want 2 left, from the second message's time", got)
				}
				wantRead(t, c, "2", "3")
				wantQueue(t, b, "log", "2", "3")
			})
		})
	}
}

func TestHistoryFromOldStamps(t *testing.T) {
	b, s, then := testbus.New(), streamOf(bus.Retention{MaxAge: time.Hour}), time.Unix(1e9, 5)
	b.Queue("log").Enqueue(stamped("before", then.Add(-1)))
	b.Queue("log").Enqueue(stamped("at", then))
	must(t, b.Declare(t.Context(), s.Topology))
	b.Dispatch(stamped("after", then.Add(1)))
	s.From = then
	wantRead(t, read(t, b, s), "at", "after")
	wantQueue(t, b, "log", "before", "at", "after")
}

func TestStreamOutage(t *testing.T) {
	for _, historyOnly := range []bool{false, true} {
		b, s := testbus.New(), streamOf(bus.Retention{})
		s.From, s.HistoryOnly = time.Now(), historyOnly
		must(t, b.Declare(t.Context(), s.Topology))
		record(b, "1", "2", "3", "4")
		c := read(t, b, s)
		(<-c.Deliveries()).Ack()
		lost := <-c.Deliveries()
		b.Down()
		lost.Ack()
		wantRead(t, c)
		b.Up()
		wantRead(t, c, "2", "3", "4")
	}
}

func TestOutageAtTheEndOfHistory(t *testing.T) {
	b, s := testbus.New(), streamOf(bus.Retention{})
	s.HistoryOnly = true
	b.Queue("log").Enqueue(stamped("last", time.Now()))
	c := read(t, b, s)
	b.Down()
	b.Up()
	wantRead(t, c, "last")
}

func TestWaitCountsUnread(t *testing.T) {
	for _, historyOnly := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b, s := testbus.New(), streamOf(bus.Retention{})
			s.HistoryOnly = historyOnly
			must(t, b.Declare(t.Context(), s.Topology))
			record(b, "1", "2", "3")
			must(t, b.Wait(t.Context()))

			c := read(t, b, s)
			defer c.Stop()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			wantText(t, b.Wait(ctx), `queue "log" (2 unsettled, 1 waiting)`)
			go func() {
				for d := range c.Deliveries() {
					time.Sleep(time.Second)
					d.Ack()
				}
			}()
			must(t, b.Wait(t.Context()))
			if left := c.History().Left; left != 0 {
				t.Errorf("Wait returned with %d messages left", left)
			}
		})
	}
}

func TestStreamWithoutPosition(t *testing.T) {
	s := streamOf(bus.Retention{})
	s.Topology.Queues = s.Topology.Queues[:1]
	_, err := testbus.New().Consume(t.Context(), s)
	wantText(t, err, `"log": the stream has nowhere to keep its position`)
}

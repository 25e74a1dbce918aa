package testbus_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

func TestEnqueueBeforeTheQueueIsDeclared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		wantQueue(t, b, "unknown")
		b.Queue("q").Enqueue(bus.Message{Name: "plain"})
		b.Queue("q").Enqueue(bus.Message{Name: "addressed", Exchange: "other", RoutingKey: "key"})
		b.Queue("q.minute").Enqueue(bus.Message{Name: "delayed"})
		start := time.Now()
		c := consume(t, b, "q", 0)
		for _, want := range []string{"/q", "other/key", "/q"} {
			if d := <-c.Deliveries(); d.Exchange+"/"+d.RoutingKey != want {
				t.Errorf("%s came by %s/%s, want %s", d.Name, d.Exchange, d.RoutingKey, want)
			}
		}
		if waited := time.Since(start); waited != time.Minute {
			t.Errorf("the delay took %v, want a minute", waited)
		}
		if got, want := b.Queues(), []string{"q", "q.error", "q.hour", "q.minute"}; !slices.Equal(got, want) {
			t.Errorf("got queues %q, want %q", got, want)
		}
	})
}

func TestConsumersTakeTurnsAndReturnMessagesToTheFront(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		first, second := consume(t, b, "q", 2), consume(t, b, "q", 2)
		for _, name := range []string{"1", "2", "3", "4", "5"} {
			b.Dispatch(bus.Message{RoutingKey: "q", Name: name})
		}
		wantQueue(t, b, "q", "1", "2", "3", "4", "5")
		must(t, first.Close(t.Context()))
		var got []bus.Message
		for range 5 {
			d := <-second.Deliveries()
			got = append(got, d.Message)
			d.Ack()
		}
		wantNames(t, got, "2", "4", "1", "3", "5")
		wantQueue(t, b, "q")
	})
}

func TestExpirationSparesWhatIsFetched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		consume(t, b, "q", 1)
		b.Queue("q").Enqueue(bus.Message{Name: "fetched", Expiration: "0"})
		b.Queue("q").Enqueue(bus.Message{Name: "lasting"})
		b.Queue("q").Enqueue(bus.Message{Name: "brief", Expiration: "1000"})
		<-time.After(999 * time.Millisecond)
		wantQueue(t, b, "q", "fetched", "lasting", "brief")
		<-time.After(time.Millisecond)
		wantQueue(t, b, "q", "fetched", "lasting")
	})
}

func TestReadersCannotAlterAMessage(t *testing.T) {
	b := testbus.New()
	c := consume(t, b, "q", 0)
	b.Dispatch(bus.Message{RoutingKey: "q", Body: []byte("body"), Headers: bus.Headers{"h": []byte("value")}})
	for _, read := range []func() bus.Message{
		func() bus.Message { return (<-c.Deliveries()).Message },
		func() bus.Message { return b.Queue("q").Messages()[0] },
		func() bus.Message { return testbus.Published[bus.Message](b)[0] },
		func() bus.Message { return b.Queue("q").Messages()[0] },
	} {
		m := read()
		header, _ := m.Headers["h"].([]byte)
		if string(m.Body) != "body" || string(header) != "value" {
			t.Errorf("got body %q and header %q", m.Body, header)
		}
		clear(m.Body)
		clear(header)
	}
}

func BenchmarkPublishAndAck(b *testing.B) {
	tb := testbus.New()
	serve(b, tb, "q", func(d *bus.Delivery) { d.Ack() })
	m := bus.Message{Exchange: "nijn", RoutingKey: "q.key", Body: []byte(`{"ID":7}`)}
	b.ReportAllocs()
	for range b.N {
		if err := tb.Publish(b.Context(), m); err != nil {
			b.Fatal(err)
		}
	}
	must(b, tb.Wait(b.Context()))
}

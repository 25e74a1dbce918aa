package testbus_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type renamed struct {
	publisher.DomainEvent `topic:"q" name:"New,Old"`
	ID                    int
}

func TestPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := testbus.New()
		serve(t, b, "q", func(d *bus.Delivery) {
			must(t, b.Reply(t.Context(), d.ReplyTo, bus.Message{Name: "New", CorrelationID: d.CorrelationID}))
			must(t, d.Move("elsewhere", nil))
		})
		must(t, b.Publish(t.Context(), bus.Message{RoutingKey: "q", Name: "New", Body: []byte(`{"ID":1}`)}))
		b.Dispatch(bus.Message{RoutingKey: "unbound", Name: "Old", Body: []byte(`{"ID":2}`)})
		b.Dispatch(bus.Message{RoutingKey: "q", Name: "Other", Body: []byte(`{"ID":3}`)})
		b.Dispatch(bus.Message{RoutingKey: "q", Name: "New", Body: []byte(`{`)})
		b.Queue("q").Enqueue(bus.Message{Name: "New", Body: []byte(`{"ID":4}`)})
		_, err := b.Call(t.Context(), bus.Message{RoutingKey: "q", Name: "New", CorrelationID: "c", Body: []byte(`{"ID":5}`)})
		must(t, err)
		must(t, b.Wait(t.Context()))

		if got, want := testbus.Published[renamed](b), []renamed{{ID: 1}, {ID: 2}, {ID: 5}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if got := testbus.Published[*renamed](b); len(got) != 3 || got[2].ID != 5 {
			t.Errorf("by pointer: got %v", got)
		}
		wantNames(t, testbus.Published[bus.Message](b), "New", "Old", "Other", "New", "New")
	})
}

func TestPublishedPanicsOnATypeThatIsNoMessage(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		wantText(t, err, "testbus.Published[string]")
	}()
	testbus.Published[string](testbus.New())
}

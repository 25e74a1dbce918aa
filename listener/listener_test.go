package listener_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/listener"
)

func TestMarkersTakeNoRoom(t *testing.T) {
	type markers struct {
		_ listener.Queue
		_ listener.Topic[bus.Message]
		_ listener.Command[bus.Message]
	}
	if size := reflect.TypeFor[markers]().Size(); size != 0 {
		t.Errorf("the markers take %d bytes, want 0", size)
	}
}

func TestDelivery(t *testing.T) {
	if got := listener.Delivery(t.Context()); !reflect.DeepEqual(got, listener.Info{}) {
		t.Errorf("outside a handler, Delivery = %+v, want the zero Info", got)
	}
	headers := bus.Headers{bus.HeaderRoutingKey: "order.placed", bus.HeaderTime: int64(7)}
	retried := &bus.Message{RoutingKey: "billing", ID: "m", CorrelationID: "c", Name: "Placed", Headers: headers}
	ctx, cancel := context.WithCancel(&delivery.Context{Context: t.Context(), Message: retried, Queue: "billing", Attempt: 2})
	defer cancel()
	want := listener.Info{
		RoutingKey: "order.placed", MessageID: "m", CorrelationID: "c", Name: "Placed",
		Queue: "billing", Time: time.Unix(0, 7), Attempt: 2, Headers: headers,
	}
	if got := listener.Delivery(ctx); !reflect.DeepEqual(got, want) {
		t.Errorf("Delivery = %+v, want %+v", got, want)
	}
}

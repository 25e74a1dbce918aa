package live

import (
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestParkedBodiesArePrintedAsAServiceReadsThem(t *testing.T) {
	b := connect(t, "")
	declare(t, b, "q", "q.error")
	event := hosttest.Zipped(`{"specversion":"1.0", "id":"e1", "type":"Sale", "data":{"city":"Zürich"}}` + strings.Repeat(" ", 1000))
	hosttest.Must(t, b.Publish(t.Context(),
		bus.Message{RoutingKey: "q.error", ContentType: "application/cloudevents+json", ContentEncoding: "gzip", Body: []byte(event)},
		bus.Message{RoutingKey: "q.error", ID: "p1", Name: "Shop.Sale, Shop", ContentType: "application/x-protobuf", Body: []byte("\x08\x07\x12\x04visa")},
	))
	nijn(t, "errors", "show", "q", "e1").Expect(t, 0, "name              Sale", "content encoding  gzip", `"data":{"city":"Zürich"}`)
	nijn(t, "errors", "show", "q", "p1").Expect(t, 0, "{1:7 ", `2:"visa"}`)
	nijn(t, "errors", "show", "q", "p1", "--json").Expect(t, 0, "CAcSBHZpc2E=")
	nijn(t, "errors", "list", "q", "--json", "--name=Shop.Sale").Expect(t, 0, `"matched": 1`, `"p1"`)
	hosttest.Must(t, b.Publish(t.Context(), bus.Message{RoutingKey: "q.error", ID: "s1", Headers: bus.Headers{"__TypeId__": "com.shop.Sale"}}))
	nijn(t, "errors", "list", "q", "--json", "--name=Sale").Expect(t, 0, `"matched": 2`, `"e1"`, `"s1"`)
	nijn(t, "errors", "retry", "q", "--text=zürich").Expect(t, 0, "Retried 1")

	consumer, err := b.Consume(t.Context(), bus.Subscription{Queue: "q", Topology: bus.Topology{Queues: []bus.Queue{{Name: "q", Kind: bus.Quorum}}}, Workers: 1})
	hosttest.Must(t, err)
	got := hosttest.Receive(t, consumer.Deliveries())
	hosttest.Equal(t, "the retried message", []string{got.Name, got.ID, string(got.Body)}, []string{"", "", event})
}

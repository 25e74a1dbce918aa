package payload

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
)

// massTransitEnvelope has every member that MassTransit's documentation shows.
const massTransitEnvelope = `{
	"messageId": "0a000000-0000-0000-0000-000000000001", "requestId": null, "correlationId": "0a000000-0000-0000-0000-000000000002",
	"conversationId": "0a000000-0000-0000-0000-000000000003", "initiatorId": null,
	"sourceAddress": "rabbitmq://broker/till", "destinationAddress": "rabbitmq://broker/Shop:Sale", "responseAddress": null, "faultAddress": null,
	"messageType": ["urn:message:Shop.Tills:Sale", "urn:message:Shop:IEvent"],
	"message": {"orderId": 7},
	"expirationTime": null, "sentTime": "2026-03-01T09:30:00.1234567Z",
	"headers": {"Tenant": "a"}, "host": {"machineName": "till", "processId": 1}
}`

func TestMassTransit(t *testing.T) {
	m := &bus.Message{ContentType: "application/vnd.masstransit+json", Body: []byte(massTransitEnvelope)}
	if p, err := Open(m, noLimit); err != nil || string(p.Data) != `{"orderId": 7}` {
		t.Errorf("it holds %s, %v", p.Data, err)
	}
	want := Label{
		Names: []string{"urn:message:Shop.Tills:Sale", "urn:message:Shop:IEvent"}, Time: time.Date(2026, 3, 1, 9, 30, 0, 123456700, time.UTC),
		ID: "0a000000-0000-0000-0000-000000000001", CorrelationID: "0a000000-0000-0000-0000-000000000002",
	}
	if got, err := LabelOf(m, noLimit); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the label is %+v, %v, want %+v", got, err, want)
	}
}

func TestPick(t *testing.T) {
	for _, tc := range []struct{ header, value, accepted, want string }{
		{"__TypeId__", "com.shop.Sale", "Sale com.shop.Sale", "com.shop.Sale"},
		{"__TypeId__", "com.shop.Events$Sale", "Sale Events", "Sale"},
		{"__TypeId__", "com.shop.Resale", "Sale sale", ""},
		{"__TypeId__", "com.shop.Sale", "Other.Sale", ""},
		{"NServiceBus.EnclosedMessageTypes", "Shop.Sale, Shop, Version=1.0.0.0;Shop.IEvent, Shop", "Shop.IEvent Sale", "Sale"},
		{"NServiceBus.EnclosedMessageTypes", "Shop.Sale, Shop; Shop.IEvent, Shop", "Shop.IEvent", "Shop.IEvent"},
		{"NServiceBus.EnclosedMessageTypes", "Shop.Page`1[[Shop.Sale, Shop]], Shop", "Sale Shop", ""},
		{"MT-MessageType", "urn:message:Shop.Tills:Sale", "Sale Shop.Tills.Sale", "Shop.Tills.Sale"},
		{"MT-MessageType", "urn:message:Shop:Till+Sale", "Sale Till", "Sale"},
		{"ce-type", "Sale", "Sale", ""}, // with no specversion it is no CloudEvent
	} {
		l, _ := LabelOf(&bus.Message{Headers: bus.Headers{tc.header: tc.value}}, noLimit)
		if got := l.Pick(func(name string) bool { return slices.Contains(strings.Fields(tc.accepted), name) }); got != tc.want {
			t.Errorf("%s %q picks %q from %s, want %q", tc.header, tc.value, got, tc.accepted, tc.want)
		}
	}
}

func TestWithoutAssembly(t *testing.T) {
	for name, want := range map[string]string{
		"Shop.Sale": "Shop.Sale", "Shop.Sale, Shop, Culture=neutral": "Shop.Sale", "Pair[A,B]": "Pair[A,B]",
		"Shop.Page`1[[Shop.Sale, Shop]], Shop": "Shop.Page`1[[Shop.Sale, Shop]]", ", Shop": ", Shop",
	} {
		if got := WithoutAssembly(name); got != want {
			t.Errorf("WithoutAssembly(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzLabelOf(f *testing.F) {
	f.Add("application/vnd.masstransit+json", "__TypeId__", "a.B, C;D", []byte(massTransitEnvelope))
	f.Add("application/cloudevents+json", "", "", []byte(`{"specversion":"1.0","type":"a/b","id":"`+strings.Repeat("1", 256)+`","data_base64":"e30="}`))
	f.Add("", "ce-specversion", "1.0", []byte{})
	f.Fuzz(func(t *testing.T, contentType, header, value string, body []byte) {
		l, _ := LabelOf(&bus.Message{ContentType: contentType, Headers: bus.Headers{header: value}, Body: body}, 1<<16)
		if len(l.ID) > bus.MaxName || len(l.CorrelationID) > bus.MaxName || len(l.Names) > maxNames {
			t.Errorf("the label %+v is past a limit", l)
		}
		if picked := l.Pick(func(string) bool { return true }); len(l.Names) > 0 && picked != l.Names[0] {
			t.Errorf("%q is picked from %q, want the first", picked, l.Names)
		}
	})
}

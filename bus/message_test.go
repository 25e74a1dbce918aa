package bus_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
)

func TestForward(t *testing.T) {
	m := bus.Message{
		Exchange: "nijn", RoutingKey: "order.placed", ID: "1", Expiration: "50", UserID: "other", Transient: true,
		Headers: bus.Headers{"mine": "kept", "old": true, "CC": []any{"elsewhere"}, "x-death": []any{}, "x-delivery-count": int64(2)},
	}
	got, err := m.Forward("q.error", bus.Headers{"new": int64(1), "old": nil})
	want := bus.Message{RoutingKey: "q.error", ID: "1", Headers: bus.Headers{
		"mine": "kept", "new": int64(1), "nijn-exchange": "nijn", "nijn-routing-key": "order.placed",
		"nijn-expiration": "50", "nijn-user-id": "other", "nijn-cc": []any{"elsewhere"}, "nijn-death": []any{},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Forward = %+v, %v\nwant %+v", got, err, want)
	}
	if again, _ := got.Forward("q", nil); again.Key() != "order.placed" || len(m.Headers) != 5 {
		t.Errorf("after two moves the key is %q and the original has headers %v; want both unchanged", again.Key(), m.Headers)
	}
}

func TestForwardWithFullHeaders(t *testing.T) {
	m := bus.Message{Headers: bus.Headers{"large": strings.Repeat("x", 125<<10)}}
	if _, err := m.Forward("q", bus.Headers{"more": true}); !errors.Is(err, bus.ErrLimit) {
		t.Errorf("Forward with a header to add = %v, want ErrLimit", err)
	}
	m.Exchange, m.RoutingKey = "nijn", "key"
	if got, err := m.Forward("q", nil); err != nil || got.Key() != "key" {
		t.Errorf("Forward with nothing to add has key %q, %v; want the first key, which fits", got.Key(), err)
	}
	m.Headers["large"] = strings.Repeat("x", 128<<10-100)
	if got, err := m.Forward("q", nil); err != nil || !reflect.DeepEqual(got.Headers, m.Headers) {
		t.Errorf("Forward with nothing to add = %d headers, %v; want the message as it came", len(got.Headers), err)
	}
}

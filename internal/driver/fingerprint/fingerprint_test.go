package fingerprint

import (
	"testing"

	"github.com/nijn/nijn/bus"
)

func TestOnlyTheSendersHeadersCount(t *testing.T) {
	m := bus.Message{ID: "7", RoutingKey: "k", Exchange: "e", Expiration: "9", Headers: bus.Headers{"tenant": "a", "x-delivery-count": int64(2), "CC": []any{"c"}}}
	copied, err := m.Forward("q", bus.Headers{"nijn-returns": int64(1)})
	if err != nil || Of(&copied) != Of(&m) {
		t.Errorf("a copy has another fingerprint, or the error %v", err)
	}
	other := m
	if other.Headers = (bus.Headers{"tenant": "b"}); Of(&other) == Of(&m) {
		t.Error("another tenant's message has the same fingerprint")
	}
}

// A verdict that waits for the original would otherwise settle the copy unhandled.
func TestAMessageThatIsPutOffAgainIsAnother(t *testing.T) {
	first, second := bus.Message{ID: "7", Headers: bus.Headers{bus.HeaderPutOffAt: int64(1)}}, bus.Message{ID: "7", Headers: bus.Headers{bus.HeaderPutOffAt: int64(2)}}
	if Of(&first) == Of(&second) {
		t.Error("both have the same fingerprint")
	}
}

package hostbuilder_test

import (
	"strings"
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type forgetful struct {
	_ listener.Sends[forgotten]
	P *publisher.Publisher
}

type forgotten struct {
	publisher.DomainEvent `topic:"forgotten"`
}

func TestAForgottenInjectTag(t *testing.T) {
	_, err := hostbuilder.New().AddListeners(listener.Of[forgetful]()).WithBus(testbus.New()).CreateHost()
	if err == nil || !strings.Contains(err.Error(), "forgetful, P: the field has no inject tag") {
		t.Errorf("CreateHost = %v, want it to name the field", err)
	}
}

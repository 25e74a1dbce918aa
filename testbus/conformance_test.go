package testbus

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/bustest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) { bustest.Run(t, newBroker) }

func TestConformanceUnderPrefix(t *testing.T) { bustest.RunUnder(t, "Todo", newBroker) }

func newBroker(*testing.T) bustest.Dial {
	shared := New().broker
	return func(s bus.Settings) bus.Bus { return shared.dial(WithSettings(s)) }
}

package outboxtest_test

import (
	"context"
	"fmt"
	"testing"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type rung struct {
	publisher.DomainEvent `topic:"rung"`
	Till                  string
}

type takings struct {
	_     listener.Queue       `queue:"takings"`
	_     listener.Topic[rung] `inbox:"true"`
	Tills *[]string            `inject:""`
}

func (l *takings) On(_ context.Context, e rung) { *l.Tills = append(*l.Tills, e.Till) }

func TestTheInboxKnowsACloudEventByItsSourceAndID(t *testing.T) {
	var tills []string
	e := hosttest.InMemory(t)
	e.Start(hostbuilder.New().AddListeners(listener.Of[takings]()).RegisterDependencies(outboxtest.Module(), fx.Supply(&tills)))
	b := e.Bus.(*testbus.Bus)
	for _, till := range []string{"a", "b", "a"} {
		b.Dispatch(bus.Message{
			RoutingKey: "rung", ContentType: "application/cloudevents+json",
			Body: fmt.Appendf(nil, `{"specversion":"1.0","id":"1","source":%q,"data":{"till":%[1]q}}`, till),
		})
	}
	hosttest.Must(t, b.Wait(t.Context()))
	hosttest.Equal(t, "handled", tills, []string{"a", "b"})
}

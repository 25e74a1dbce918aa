package outboxtest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type charge struct {
	publisher.DomainTask `queue:"payments"`
}

type cashier struct {
	_ listener.Task[charge] `inbox:"true" breaker:"5,1m"`

	Partner func() error `inject:""`
}

func (c *cashier) Charge(context.Context, charge) error { return c.Partner() }

func TestADuplicateDoesNotEndAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, charged := hosttest.InMemory(t), make(chan struct{}, 8)
		b := e.Bus.(*testbus.Bus)
		backAt := b.Now().Add(20 * time.Minute)
		partner := func() error {
			if len(charged) > 0 && b.Now().Before(backAt) {
				return errors.New("the partner is down")
			}
			charged <- struct{}{}
			return nil
		}
		e.Start(hostbuilder.New().AddListeners(listener.Of[cashier]()).RegisterDependencies(outboxtest.Module(), fx.Supply(partner)))
		for _, id := range []string{"before", "during", "before"} {
			b.Queue("payments").Enqueue(bus.Message{ID: id, Name: "charge", Body: []byte("{}")})
			hosttest.Must(t, b.Advance(t.Context(), 30*time.Second))
		}
		hosttest.Must(t, b.Advance(t.Context(), time.Hour))
		hosttest.Equal(t, "charges", len(charged), 2)
	})
}

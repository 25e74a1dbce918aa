package outbox

import (
	"context"
	"errors"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestOwnTransactionBeatsTheInboxAndLateMiddlewareRuns(t *testing.T) {
	stamp := publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		msgs[0].Headers["region"] = "eu"
		return next(ctx)
	})
	everywhere(t, 4, func(t *testing.T, r *rig) {
		r.start(serveLedger(func(ctx context.Context, l *ledger) error {
			return errors.Join(errBroken, within(ctx, l.Box, func(p *publisher.Publisher) error { return p.With(stamp).Publish(ctx, noted{N: 2}) }))
		}))
		hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: 1}))
		hosttest.Equal[any](t, "region", r.expect("seen", 2)[0].Headers["region"], "eu")
	})
}

type chore struct {
	publisher.DomainTask `queue:"chores"`
}

func TestUnroutedTaskIsKeptAndItsKeyWaits(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, r *rig) {
		box, _ := r.start(hostbuilder.New())
		hosttest.Must(t, within(t.Context(), box, func(p *publisher.Publisher) error {
			return p.With(Key("k"), publisher.Exchange(r.Bus.Settings().Exchange.Name)).Publish(t.Context(), chore{}, noted{})
		}))
		r.awaitCount("nijn_outbox WHERE error LIKE '%declare a binding%'", 1)
		hosttest.Equal(t, "rows", r.count("nijn_outbox"), 2)
	})
}

type screened struct {
	_ listener.Queue       `queue:"screened"`
	_ listener.Topic[paid] `step:"1" inbox:"true"`
}

func (*screened) Screen(e paid) error {
	if e.N < 0 {
		return listener.Stop("fraud")
	}
	return nil
}

type shipped struct {
	_ listener.Queue       `queue:"screened"`
	_ listener.Topic[paid] `step:"2"`

	Publisher *publisher.Publisher `inject:""`
}

func (s *shipped) Ship(ctx context.Context, e paid) error {
	return s.Publisher.Publish(ctx, noted{N: e.N})
}

func TestDuplicateStopsTheChainAgain(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, r *rig) {
		b, ended := watched(hostbuilder.New().AddListeners(listener.Of[screened](), listener.Of[shipped]()))
		_, h := r.start(b)
		for range 2 {
			hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: -1}))
			hosttest.Must(t, hosttest.Receive(t, ended))
		}
		hosttest.Must(t, h.Publisher().Publish(t.Context(), paid{N: 1}))
		r.expect("seen", 1)
	})
}

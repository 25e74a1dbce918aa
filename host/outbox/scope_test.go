package outbox

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestOwnTransactionBeatsTheInboxAndLateMiddlewareRuns(t *testing.T) {
	stamp := publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		msgs[0].Headers["region"] = "eu"
		return next(ctx)
	})
	onEachBus(t, drivers[:2], 4, func(t *testing.T, r *rig) {
		r.start(serveLedger(func(ctx context.Context, l *ledger) error {
			return errors.Join(errBroken, r.within(ctx, l.Box, func(p *publisher.Publisher) error { return p.With(stamp).Publish(ctx, noted{N: 2}) }))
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
		hosttest.Must(t, r.within(t.Context(), box, func(p *publisher.Publisher) error {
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

func TestATransactionTakesOnlyWhatIsPublishedForItsBus(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		own, other := r.Bus.(*testbus.Bus), testbus.New()
		r.runJobs(1, func(ctx context.Context, _ *publisher.Publisher, _ int) error {
			return errors.Join(errBroken, publisher.New(other).Publish(ctx, noted{N: 1}), publisher.New(own).Publish(ctx, noted{N: 2}))
		})
		hosttest.Mentions(t, own.Wait(t.Context()), errBroken.Error())
		hosttest.Equal(t, "on the other bus", testbus.Published[noted](other), []noted{{N: 1}})
		hosttest.Equal(t, "on its own bus, after a rollback", len(testbus.Published[noted](own)), 0)
	})
}

type untagged struct {
	_ listener.Task[job] `retry:"none"`
}

func (*untagged) Do(ctx context.Context, _ job) error {
	_, err := Tx(ctx).Exec(ctx, "SELECT")
	return err
}

func TestAHandlerWithNoTransactionIsToldWhy(t *testing.T) {
	t.Parallel()
	t.Run("no tag", func(t *testing.T) {
		inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
			_, h := r.start(hostbuilder.New().AddListeners(listener.Of[untagged]()))
			hosttest.Must(t, h.Publisher().Publish(t.Context(), job{}))
			hosttest.Mentions(t, r.parkedJob(), "outbox.Tx", `not tagged inbox:"true"`)
		})
	})
	t.Run("both a pool and a *sql.DB", func(t *testing.T) {
		inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
			w := work(func(ctx context.Context, _ *publisher.Publisher, _ int) error {
				_, err := SQLTx(ctx).ExecContext(ctx, "SELECT")
				return err
			})
			_, h := r.start(hostbuilder.New().AddListeners(listener.Of[workshop]()).RegisterDependencies(fx.Supply(w, r.admin)))
			hosttest.Must(t, h.Publisher().Publish(t.Context(), job{}))
			hosttest.Mentions(t, r.parkedJob(), "outbox.SQLTx", "*pgxpool.Pool", "use outbox.Tx")
		})
	})
}

func TestHistoryIsNotSkippedUnasked(t *testing.T) {
	inMemory(t, drivers[2:], 4, func(t *testing.T, r *rig) {
		serve := func() *hostbuilder.Builder {
			return serveLedger(func(context.Context, *ledger) error { return nil }).WithBus(r.Bus)
		}
		stream := func() *hostbuilder.Builder {
			return serve().DeclareQueue("ledger", hostbuilder.Queue{Kind: bus.Stream}).ListenFrom(time.Now().Add(-time.Hour))
		}
		for setting, b := range map[string]*hostbuilder.Builder{"ListenFrom": stream(), "Replay": serve().WithAuditLog().Replay(host.Replay{})} {
			_, err := b.RegisterDependencies(r.supply(), Module()).CreateHost()
			hosttest.Mentions(t, err, setting, "outbox.SkipKnownHistory()", `"/ledger/outbox.ledger.OnPaid"`)
		}

		for _, step := range []struct {
			before  string
			effects int
		}{{"SELECT 1", 1}, {"SELECT 1", 1}, {"DELETE FROM nijn_inbox WHERE handler LIKE '%/ledger/outbox.ledger.OnPaid'", 2}} {
			r.exec(step.before)
			_, h := r.start(stream(), SkipKnownHistory())
			if r.count("effects") == 0 {
				hosttest.Must(t, h.Publisher().Publish(t.Context(), paid{}))
			}
			r.wait()
			hosttest.Must(t, h.Close())
			hosttest.Equal(t, "effects", r.count("effects"), step.effects)
		}
	})
}

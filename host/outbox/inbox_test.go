package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type paid struct {
	publisher.DomainEvent `topic:"paid"`
	N                     int
}

type charge struct {
	publisher.DomainCommand[int] `queue:"charges"`
}

// ending is the last thing that a ledger's handler does.
type ending func(context.Context, *ledger) error

type ledger struct {
	_ listener.Queue           `queue:"ledger" retry:"10ms,10ms" concurrency:"2"`
	_ listener.Topic[paid]     `inbox:"true"`
	_ listener.Command[charge] `inbox:"true"`

	Publisher *publisher.Publisher `inject:""`
	Box       *Outbox              `inject:""`
	End       ending               `inject:""`
}

func (l *ledger) OnPaid(ctx context.Context, e paid) (err error) {
	const add = "INSERT INTO effects VALUES ($1)"
	if tx := Tx(ctx); tx != nil {
		_, err = tx.Exec(ctx, add, e.N)
	} else {
		_, err = SQLTx(ctx).ExecContext(ctx, add, e.N)
	}
	return errors.Join(err, l.Publisher.Publish(ctx, noted{N: e.N}), l.End(ctx, l))
}

func (l *ledger) Charge(ctx context.Context, _ charge) (int, error) { return 7, l.End(ctx, l) }

func serveLedger(end ending) *hostbuilder.Builder {
	return hostbuilder.New().AddListeners(listener.Of[ledger]()).RegisterDependencies(fx.Supply(end))
}

// watched makes b's host report what each attempt has returned, once its transaction has ended.
func watched(b *hostbuilder.Builder) (*hostbuilder.Builder, <-chan error) {
	ended := make(chan error, 100)
	return b.UseHandlerMiddleware(func(ctx context.Context, _ listener.Call, next func(context.Context) error) error {
		err := next(ctx)
		ended <- err
		return err
	}), ended
}

func (r *rig) copier() *publisher.Publisher {
	return publisher.New(r.Bus).With(publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		msgs[0].ID = "the same"
		return next(ctx)
	}))
}

func TestFailuresAndDuplicatesChangeNothing(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, r *rig) {
		var calls atomic.Int32
		b, ended := watched(serveLedger(func(context.Context, *ledger) error {
			switch calls.Add(1) {
			case 1:
				panic("broken")
			case 2:
				return errBroken
			}
			return nil
		}))
		box, _ := r.start(b)
		hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: 1}))
		hosttest.Mentions(t, hosttest.Receive(t, ended), "broken")
		hosttest.Must(t, hosttest.Receive(t, ended))
		hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: 1}))
		hosttest.Must(t, hosttest.Receive(t, ended))
		hosttest.Equal(t, "calls and effects", []int{int(calls.Load()), r.count("effects")}, []int{3, 1})
		r.commit(box, noted{N: 2})
		r.expect("seen", 1, 2)
	})
}

// One process never runs two copies at once, so it takes two instances.
func TestCopyWaitsForTheFirst(t *testing.T) {
	everywhere(t, 8, func(t *testing.T, r *rig) {
		held, release := context.WithCancel(t.Context())
		defer release()
		var ended []<-chan error
		for range 2 {
			b, done := watched(serveLedger(func(context.Context, *ledger) error { <-held.Done(); return nil }))
			r.start(b.DeclareQueue("ledger", hostbuilder.Queue{Concurrency: 1}))
			ended = append(ended, done)
		}
		for range 2 {
			hosttest.Must(t, r.copier().Publish(t.Context(), paid{N: 1}))
		}
		r.awaitCount("pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'", 1)
		release()
		hosttest.Must(t, errors.Join(hosttest.Receive(t, ended[0]), hosttest.Receive(t, ended[1])))
		hosttest.Equal(t, "effects", r.count("effects"), 1)
	})
}

func TestCommandRunsOnce(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, r *rig) {
		r.start(serveLedger(func(context.Context, *ledger) error { return nil }))
		got, err := publisher.Send(t.Context(), r.copier(), charge{})
		hosttest.Must(t, err)
		hosttest.Equal(t, "result", got, 7)
		_, err = publisher.Send(t.Context(), r.copier(), charge{})
		hosttest.Mentions(t, err, "has run already")
	})
}

func TestOnlyOldIDsArePruned(t *testing.T) {
	onEachDriver(t, func(t *testing.T, driver string) {
		r := newRig(t, hosttest.InMemory(t), driver, server.NewDatabase(t), 1).ready()
		r.exec(`INSERT INTO nijn_inbox (handler, message_id, handled_at) SELECT 'old', int4send(n), now() - interval '61 minutes' FROM generate_series(1, 12000) n;
			INSERT INTO nijn_inbox (handler, message_id, handled_at) VALUES ('young', '', now() - interval '50 minutes')`)
		r.start(hostbuilder.New(), KeepIDs(time.Hour))
		r.awaitCount("nijn_inbox WHERE handler = 'old'", 0)
		hosttest.Equal(t, "ids kept", r.count("nijn_inbox"), 1)
	})
}

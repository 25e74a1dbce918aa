package outbox

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/redistest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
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

	charges atomic.Int32
}

func (l *ledger) OnPaid(ctx context.Context, e paid) error {
	return errors.Join(inTx(ctx, "INSERT INTO effects VALUES ($1)", e.N), l.Publisher.Publish(ctx, noted{N: e.N}), l.End(ctx, l))
}

// Charge returns how often it has run.
func (l *ledger) Charge(ctx context.Context, _ charge) (int, error) {
	return int(l.charges.Add(1)), l.End(ctx, l)
}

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
	onEachBus(t, drivers[:2], 8, func(t *testing.T, r *rig) {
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
		r.Log.Await("another transaction is handling a copy")
		release()
		hosttest.Must(t, errors.Join(hosttest.Receive(t, ended[0]), hosttest.Receive(t, ended[1])))
		hosttest.Equal(t, "effects", r.count("effects"), 1)
	})
}

func TestADuplicateCommandGetsTheFirstResult(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, r *rig) {
		r.start(serveLedger(func(context.Context, *ledger) error { return nil }))
		for range 2 {
			got, err := publisher.Send(t.Context(), r.copier(), charge{})
			hosttest.Must(t, err)
			hosttest.Equal(t, "result", got, 1)
		}
		r.exec("UPDATE nijn_inbox SET result = NULL") // as the first release leaves it
		_, err := publisher.Send(t.Context(), r.copier(), charge{})
		hosttest.Mentions(t, err, "has run already")
	})
}

type quoter struct {
	_ listener.Command[charge] `method:"Quote" step:"1" inbox:"true"`
	_ listener.Command[charge] `method:"AddTax" step:"2"`

	quotes int
}

func (q *quoter) Quote(charge) (int, error) { q.quotes++; return 100 * q.quotes, nil }

func (q *quoter) AddTax(ctx context.Context, _ charge) (int, error) {
	net, _ := listener.Previous[int](ctx)
	return net + 21, nil
}

func TestTheNextStepOfADuplicateSeesTheFirstResult(t *testing.T) {
	inMemory(t, drivers[2:], 4, func(t *testing.T, r *rig) {
		r.start(hostbuilder.New().AddListeners(listener.Of[quoter]()))
		for range 2 {
			got, err := publisher.Send(t.Context(), r.copier(), charge{})
			hosttest.Must(t, err)
			hosttest.Equal(t, "result", got, 121)
		}
	})
}

func TestADuplicateEventWithAReplyAddressIsAcknowledged(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		r.start(serveLedger(func(context.Context, *ledger) error { return nil }))
		for range 2 {
			r.Put(bus.Message{Exchange: r.Bus.Settings().Exchange.Name, RoutingKey: "paid", ID: "7", ReplyTo: "someone", Body: []byte("{}")})
			r.wait()
		}
		hosttest.Equal(t, "effects", r.count("effects"), 1)
	})
}

type settle struct {
	publisher.DomainCommand[int] `queue:"settlements" expires:"never"`
}

type settler struct {
	_   listener.Command[settle] `inbox:"true"`
	Run func() int               `inject:""`
}

func (s *settler) Settle(settle) (int, error) { return s.Run(), nil }

func TestTheResultOfAStoredCommandOutlivesItsDuplicate(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		b, began, release := r.Bus.(*testbus.Bus), make(chan int, 2), make(chan int)
		var replies *redisreply.Replies
		b.DuplicateNext("settlements")
		_, h := r.start(hostbuilder.New().AddListeners(listener.Of[settler]()).RegisterDependencies(
			fx.Supply(redistest.New(t).Client(), func() int { began <- 1; return <-release }), redisreply.Module(), fx.Populate(&replies)))
		ended := make(chan error)
		go func() {
			_, err := publisher.Send(t.Context(), h.Publisher().With(publisher.Timeout(time.Second)), settle{})
			ended <- err
		}()
		hosttest.Receive(t, began)
		b.Down()
		b.Up()
		id := publisher.CallID(hosttest.Receive(t, ended))
		release <- 42
		r.wait()
		got, err := redisreply.Collect[int](t.Context(), replies, h.Publisher(), id)
		hosttest.Must(t, err)
		hosttest.Equal(t, "result and further runs", []int{got, len(began)}, []int{42, 0})
	})
}

func TestOnlyOldIDsArePruned(t *testing.T) {
	onPostgres(t, func(t *testing.T, driver string) {
		r := newRig(t, hosttest.InMemory(t), driver, "", 1).ready()
		r.exec(`INSERT INTO nijn_inbox (handler, message_id, handled_at) SELECT '/old', int4send(n), now() - interval '61 minutes' FROM generate_series(1, 12000) n;
			INSERT INTO nijn_inbox (handler, message_id, handled_at) VALUES ('/young', '', now() - interval '50 minutes')`)
		r.start(hostbuilder.New(), KeepIDs(time.Hour))
		r.awaitCount("nijn_inbox WHERE handler = '/old'", 0)
		hosttest.Equal(t, "ids kept", r.count("nijn_inbox"), 1)
	})
}

package outboxtest_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// hop goes back and forth between two services, until none is left.
type hop struct {
	publisher.DomainTask `queue:"hops"`
	Left                 int
}

type step func(ctx context.Context, db *sql.DB) error

type hopper struct {
	_ listener.Task[hop] `inbox:"true" retry:"none"`

	Publisher *publisher.Publisher `inject:""`
	DB        *sql.DB              `inject:""`
	Step      step                 `inject:""`
}

func (h *hopper) Hop(ctx context.Context, m hop) error {
	_, err := outbox.SQLTx(ctx).ExecContext(ctx, "INSERT INTO hops VALUES (?)", m.Left)
	if err = errors.Join(err, h.Step(ctx, h.DB)); err != nil || m.Left == 0 {
		return err
	}
	return h.Publisher.Publish(ctx, hop{Left: m.Left - 1})
}

type service struct {
	db  *sql.DB
	box *outbox.Outbox
}

func start(e *hosttest.Env, s step) (to service) {
	e.Start(hostbuilder.New().AddListeners(listener.Of[hopper]()).RegisterDependencies(
		outboxtest.Module(), fx.Supply(s), fx.Populate(&to.db, &to.box),
		fx.Invoke(func(db *sql.DB) error {
			_, err := db.Exec("CREATE TABLE hops (n integer)")
			return err
		})))
	return to
}

func (s service) send(t *testing.T, m hop) {
	tx, err := s.db.Begin()
	hosttest.Must(t, err)
	hosttest.Must(t, errors.Join(s.box.InSQL(tx).Publish(t.Context(), m), tx.Commit()))
}

func (s service) hops(t *testing.T) (n int) {
	hosttest.Must(t, s.db.QueryRow("SELECT count(*) FROM hops").Scan(&n))
	return n
}

func TestWaitFollowsEveryHop(t *testing.T) {
	flow := func(t *testing.T) {
		const flows, hops = 20, 5
		e := hosttest.InMemory(t)
		work := func(ctx context.Context, db *sql.DB) error {
			time.Sleep(time.Millisecond)
			return db.QueryRowContext(ctx, "SELECT count(*) FROM hops").Scan(new(int))
		}
		a, b := start(e, work), start(e, work)
		for range flows {
			a.send(t, hop{Left: hops - 1})
		}
		hosttest.Must(t, e.Bus.(*testbus.Bus).Wait(t.Context()))
		hosttest.Equal(t, "hops", a.hops(t)+b.hops(t), flows*hops)
	}
	t.Run("real time", flow)
	t.Run("synctest", func(t *testing.T) { synctest.Test(t, flow) })
}

func TestHandlersMayTakeLongInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := hosttest.InMemory(t)
		s := start(e, func(context.Context, *sql.DB) error { time.Sleep(2 * time.Minute); return nil })
		for range 3 {
			hosttest.Must(t, publisher.New(e.Bus).Publish(t.Context(), hop{Left: 1}))
		}
		hosttest.Must(t, e.Bus.(*testbus.Bus).Wait(t.Context()))
		hosttest.Equal(t, "hops", s.hops(t), 6)
	})
}

func TestAWriteBesideTheTransactionFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, began := hosttest.InMemory(t), time.Now()
		start(e, func(ctx context.Context, db *sql.DB) error {
			_, err := db.ExecContext(ctx, "DELETE FROM hops")
			return err
		}).send(t, hop{})
		hosttest.Mentions(t, e.Bus.(*testbus.Bus).Wait(t.Context()), "SQLite has one writer", "outbox.SQLTx")
		if took := time.Since(began); took > time.Second {
			t.Errorf("it took %v on the bubble's clock", took)
		}
	})
}

func TestAWriteThatReturnsRowsWaitsForAHandlerInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := make(chan int)
		s := start(hosttest.InMemory(t), func(context.Context, *sql.DB) error { began <- 1; time.Sleep(time.Second); return nil })
		s.send(t, hop{})
		<-began
		hosttest.Must(t, s.db.QueryRow("INSERT INTO hops VALUES (7) RETURNING n").Scan(new(int)))
		hosttest.Equal(t, "hops", s.hops(t), 2)
	})
}

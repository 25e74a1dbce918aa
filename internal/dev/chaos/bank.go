package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type transfer struct {
	N, Payer, Payee, Cents int64
	Sent                   time.Time
}

type debited struct {
	publisher.DomainEvent `topic:"bank.debited"`
	transfer

	Copy bool // a duplicate that the witness made
}

type credited struct {
	publisher.DomainEvent `topic:"bank.credited"`
	transfer
}

// bank's handlers only add, so a message that is lost or applied twice shows in an account.
type bank struct {
	_ listener.Queue           `queue:"bank" concurrency:"4"`
	_ listener.Topic[debited]  `inbox:"true"`
	_ listener.Topic[credited] `inbox:"true"`

	Ledger    *ledger              `inject:""`
	Publisher *publisher.Publisher `inject:""`
}

func (b *bank) OnDebited(ctx context.Context, e debited) error {
	if _, err := outbox.Tx(ctx).Exec(ctx, `UPDATE accounts SET balance = balance + $2 WHERE id = $1`, e.Payee, e.Cents); err != nil {
		return err
	}
	if err := b.Publisher.Publish(ctx, credited{transfer: e.transfer}); err != nil {
		return err
	}
	if e.N%20 == 0 && listener.Delivery(ctx).Attempt == 1 {
		b.Ledger.write(failedOnce, e.N, e.Sent)
		return errors.New("failing once after the credit, on purpose")
	}
	return nil
}

func (b *bank) OnCredited(ctx context.Context, e credited) error {
	_, err := outbox.Tx(ctx).Exec(ctx, `UPDATE accounts SET in_transit = in_transit - $2 WHERE id = $1`, e.Payer, e.Cents)
	b.Ledger.write(settled, e.N, e.Sent)
	return err
}

// witness has no inbox, so it sees the duplicates that the kills cause. It
// adds some of its own, because a lucky run has none.
type witness struct {
	_ listener.Queue `queue:"witness" concurrency:"4"`
	_ listener.Topic[debited]

	Ledger    *ledger              `inject:""`
	Publisher *publisher.Publisher `inject:""`
}

func (w *witness) OnDebited(ctx context.Context, e debited) error {
	if e.Copy {
		w.Ledger.write(copied, e.N, e.Sent)
		return nil
	}
	w.Ledger.write(handled, e.N, e.Sent)
	if e.N%25 != 0 {
		return nil
	}
	id := listener.Delivery(ctx).MessageID
	return w.Publisher.With(publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		msgs[0].ID = id
		return next(ctx)
	})).Publish(ctx, debited{transfer: e.transfer, Copy: true})
}

// runBank handles transfers, and makes them too until it gets the toggle signal.
func runBank(l *ledger, database string, rate int) error {
	pool, err := pgxpool.New(context.Background(), database)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := outbox.Migrate(context.Background(), pool); err != nil {
		return err
	}
	t := &teller{pool: pool, ledger: l}
	h, err := hostbuilder.New().AddListeners(listener.Of[bank](), listener.Of[witness]()).
		RegisterDependencies(fx.Supply(l, pool), outbox.Module(), fx.Populate(&t.outbox)).Start()
	if err != nil {
		return err
	}
	go t.work(rate, notified(toggleSignal))
	fmt.Println("actor ready")
	return h.Wait()
}

// Package outbox makes a change to a database and the messages about it one step.
//
// Create the tables with [Migrate], give [Module] to RegisterDependencies, and
// publish through [Outbox.In]: the messages become rows of your transaction,
// and the host sends them once it has committed. A handler tagged inbox:"true"
// runs in a transaction, [Tx], that also records its message, so a duplicate
// changes nothing. The module also keeps what is published with publisher.After
// or At until its time, and sends the tasks that have a cron tag.
//
// It works on PostgreSQL, with pgx or database/sql, and on SQLite. Package
// outboxtest needs no database of yours. Commands are not stored: Send is never
// part of a transaction.
package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/postgres"
	"github.com/nijn/nijn/publisher"
)

// Outbox publishes inside transactions. [Module] provides it to listeners.
type Outbox struct {
	publisher *publisher.Publisher
	relay     *relay
}

var (
	errNilTx   = errors.New("the transaction is nil")
	errNotOnPG = errors.New("the outbox is on SQLite, and this is a transaction of pgx; use InSQL")
)

// In returns a publisher whose Publish and Cancel write to tx. The messages are sent if
// tx commits, and never if it rolls back.
func (o *Outbox) In(tx pgx.Tx) *publisher.Publisher {
	switch {
	case tx == nil:
		return o.refuse(errNilTx)
	case o.relay.db.isSQLite:
		return o.refuse(errNotOnPG)
	}
	return o.in(postgres.In(tx))
}

// InSQL is [Outbox.In] for database/sql.
func (o *Outbox) InSQL(tx *sql.Tx) *publisher.Publisher {
	if tx == nil {
		return o.refuse(errNilTx)
	}
	return o.in(o.relay.db.In(tx))
}

func (o *Outbox) in(tx store.Writer) *publisher.Publisher {
	w := &writer{relay: o.relay, tx: tx, unseen: true}
	sink := &delivery.Sink{Store: w.store, Schedule: w}
	return o.publisher.With(publisher.Attach(delivery.Attachment{Schedule: w, Chosen: true}),
		publisher.Use(func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error {
			return next(delivery.WithSink(ctx, o.relay.bus, sink))
		}))
}

// refuse returns a publisher whose every call fails.
func (o *Outbox) refuse(cause error) *publisher.Publisher {
	u := unfit{cause}
	return o.publisher.With(publisher.Attach(delivery.Attachment{Schedule: u, Chosen: true}),
		publisher.Use(func(ctx context.Context, _ []bus.Message, _ func(context.Context) error) error { return u.explain(ctx) }))
}

// unfit stands in for a transaction that cannot be used.
type unfit struct{ cause error }

func (u unfit) explain(ctx context.Context) error {
	if d := delivery.From(ctx); d != nil && d.WhyNil() != "" {
		return fmt.Errorf("outbox: %w: %s", u.cause, d.WhyNil())
	}
	return fmt.Errorf("outbox: %w", u.cause)
}

func (u unfit) Add(ctx context.Context, _ []bus.Message, _ func(int) bool, _ delivery.Slot) error {
	return u.explain(ctx)
}

func (u unfit) Cancel(ctx context.Context, _ string) (bool, error) { return false, u.explain(ctx) }

// Key makes the messages that are published with it leave the outbox in order,
// among all those with the same key. Use the id of what they are about.
func Key(key string) publisher.Option { return publisher.Header(headerKey, key) }

// Status is the state of the outbox, across all instances.
type Status struct {
	// Waiting counts the rows that are to be sent, up to 100,000. Delay is the age of the oldest.
	Waiting int64
	Delay   time.Duration
	// Failed counts the rows that the broker would not take. They, and the
	// later rows of their keys, are not among the waiting.
	Failed int64
	// Scheduled counts the messages that wait for their time, up to 100,000. They are not among the waiting either.
	Scheduled int64
}

// Status asks the database how far behind the relay is.
func (o *Outbox) Status(ctx context.Context) (Status, error) {
	b, err := o.relay.backlog(ctx)
	if err != nil {
		return Status{}, err
	}
	scheduled, err := o.relay.db.CountScheduled(ctx, o.relay.settings.Prefix)
	if err != nil {
		return Status{}, fmt.Errorf("outbox: count what is scheduled: %w", err)
	}
	return Status{b.Waiting, b.Delay, b.Failed, scheduled}, nil
}

// Flush returns once no row is waiting, and what is due has left. The test bus's Wait does that too.
func (o *Outbox) Flush(ctx context.Context) error {
	return o.relay.pushUntil(ctx, o.relay.isFlushed)
}

// Package outbox makes a change to a database and the messages about it one step.
//
// Create the tables with [Migrate], give [Module] to RegisterDependencies, and
// publish through [Outbox.In]: the messages become rows of your transaction,
// and the host sends them once it has committed. A handler tagged inbox:"true"
// runs in a transaction, [Tx], that also records its message, so a duplicate
// changes nothing.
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

// In returns a publisher whose Publish writes to tx. The messages are sent if
// tx commits, and never if it rolls back.
func (o *Outbox) In(tx pgx.Tx) *publisher.Publisher {
	switch {
	case tx == nil:
		return o.in(nil, errNilTx)
	case o.relay.db.isSQLite:
		return o.in(nil, errNotOnPG)
	}
	return o.in(postgres.In(tx), nil)
}

// InSQL is [Outbox.In] for database/sql.
func (o *Outbox) InSQL(tx *sql.Tx) *publisher.Publisher {
	if tx == nil {
		return o.in(nil, errNilTx)
	}
	return o.in(o.relay.db.In(tx), nil)
}

func (o *Outbox) in(tx store.Appender, unfit error) *publisher.Publisher {
	r := o.relay
	sink := &delivery.Sink{Store: r.writerTo(tx, r.pace.expect).store}
	return o.publisher.With(publisher.Use(func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error {
		if unfit == nil {
			return next(delivery.WithSink(ctx, r.bus, sink))
		}
		if d := delivery.From(ctx); d != nil && d.WhyNil() != "" {
			return fmt.Errorf("outbox: %w: %s", unfit, d.WhyNil())
		}
		return fmt.Errorf("outbox: %w", unfit)
	}))
}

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
}

// Status asks the database how far behind the relay is.
func (o *Outbox) Status(ctx context.Context) (Status, error) {
	b, err := o.relay.backlog(ctx)
	return Status{b.Waiting, b.Delay, b.Failed}, err
}

// Flush returns once no row is waiting. The test bus's Wait does that too.
func (o *Outbox) Flush(ctx context.Context) error {
	return o.relay.pushUntil(ctx, o.relay.isEmpty)
}

// Package outbox makes a change to PostgreSQL and the messages about it one step.
//
// Create the tables with [Migrate], give [Module] to RegisterDependencies, and
// publish through [Outbox.In]: the messages become rows of your transaction,
// and the host sends them once it has committed. A handler tagged inbox:"true"
// runs in a transaction, [Tx], that also records its message, so a duplicate
// changes nothing.
//
// It works with pgx and with database/sql. Commands are not stored: Send is
// never part of a transaction.
package outbox

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/publisher"
)

// Outbox publishes inside transactions. [Module] provides it to listeners.
type Outbox struct {
	publisher *publisher.Publisher
	*store
}

// store is the tables, and what the outbox, the relay and the inbox share.
type store struct {
	db database
	options
	bus      bus.Bus
	settings bus.Settings
	log      *slog.Logger
	unheard  sync.Map // the names of events that were logged as reaching no queue
}

type options struct{ keepIDs, maxDelay, idle time.Duration }

// Option changes a [Module].
type Option func(*options)

// KeepIDs sets how long the inbox knows a message again. The default is 7 days.
func KeepIDs(d time.Duration) Option { return func(o *options) { o.keepIDs = d } }

// MaxDelay sets how long a row may wait before the host's Health fails. The default is a minute.
func MaxDelay(d time.Duration) Option { return func(o *options) { o.maxDelay = d } }

type databases struct {
	fx.In
	Pool *pgxpool.Pool `optional:"true"`
	SQL  *sql.DB       `optional:"true"`
}

// Module adds the outbox, its relay and the inbox to a host. It takes the
// *pgxpool.Pool in the fx app, or else its *sql.DB.
func Module(opts ...Option) fx.Option {
	o := options{keepIDs: 7 * 24 * time.Hour, maxDelay: time.Minute, idle: lookEvery}
	for _, apply := range opts {
		apply(&o)
	}
	return fx.Options(
		fx.Provide(o.open, newRelay, func(p *publisher.Publisher, s *store) *Outbox { return &Outbox{p, s} }),
		host.ProvidePlugin(func(s *store, r *relay) host.Plugin {
			return host.Plugin{Inbox: s.once, Health: r.health, Attach: s.attach}
		}),
		// By way of the publisher, the relay starts after the bus is open and stops before it closes.
		fx.Invoke(func(lc fx.Lifecycle, r *relay, _ *publisher.Publisher) { lc.Append(fx.StartStopHook(r.start, r.stop)) }),
	)
}

func (o options) open(in databases) (*store, error) {
	const where = "outbox.Module"
	switch {
	case o.keepIDs <= 0 || o.maxDelay <= 0:
		return nil, mistake.List{{Where: where, Cause: "KeepIDs or MaxDelay is not above zero", Fix: "give a duration such as time.Hour"}}
	case in.Pool != nil:
		return &store{db: pgxDatabase{in.Pool}, options: o}, nil
	case in.SQL != nil:
		return &store{db: sqlDatabase{in.SQL}, options: o}, nil
	}
	return nil, mistake.List{{Where: where, Cause: "there is no database", Fix: "provide a *pgxpool.Pool or a *sql.DB with RegisterDependencies"}}
}

func (s *store) attach(b bus.Bus, log *slog.Logger) error {
	s.bus, s.settings, s.log = b, b.Settings(), log.With("part", "outbox")
	return nil
}

// In returns a publisher whose Publish writes to tx. The messages are sent if
// tx commits, and never if it rolls back.
func (o *Outbox) In(tx pgx.Tx) *publisher.Publisher {
	if tx == nil {
		return o.in(nil)
	}
	return o.in(pgxTx{tx})
}

// InSQL is [Outbox.In] for database/sql.
func (o *Outbox) InSQL(tx *sql.Tx) *publisher.Publisher {
	if tx == nil {
		return o.in(nil)
	}
	return o.in(sqlTx{tx})
}

func (o *Outbox) in(tx transaction) *publisher.Publisher {
	sink := o.sink(tx)
	return o.publisher.With(publisher.Use(func(ctx context.Context, _ []bus.Message, next func(context.Context) error) error {
		return next(delivery.WithSink(ctx, sink))
	}))
}

// Key makes the messages that are published with it leave the outbox in order,
// among all those with the same key. Use the id of what they are about.
func Key(key string) publisher.Option { return publisher.Header(headerKey, key) }

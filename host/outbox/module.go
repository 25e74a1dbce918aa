package outbox

import (
	"database/sql"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/store/sqlite"
	"github.com/nijn/nijn/publisher"
)

type options struct {
	keepIDs, maxDelay time.Duration
	lookEvery         time.Duration // while no row is expected
	takesHistory      bool
}

// Option changes a [Module].
type Option func(*options)

// KeepIDs sets how long the inbox knows a message again. The default is 7 days.
func KeepIDs(d time.Duration) Option { return func(o *options) { o.keepIDs = d } }

// MaxDelay sets how long a row may wait before the host's Health fails. The default is a minute.
func MaxDelay(d time.Duration) Option { return func(o *options) { o.maxDelay = d } }

// SkipKnownHistory lets inbox handlers go back with ListenFrom or Replay. They
// skip the events that the inbox knows, and apply those older than [KeepIDs] again.
func SkipKnownHistory() Option { return func(o *options) { o.takesHistory = true } }

// Module adds the outbox, its relay, the scheduler and the inbox to a host. It takes the
// *pgxpool.Pool in the fx app, or else its *sql.DB.
func Module(opts ...Option) fx.Option {
	o := options{keepIDs: 7 * 24 * time.Hour, maxDelay: time.Minute, lookEvery: time.Second}
	for _, apply := range opts {
		apply(&o)
	}
	return fx.Options(
		fx.Provide(o.open, newRelay, func(p *publisher.Publisher, r *relay) *Outbox { return &Outbox{p, r} }),
		host.ProvidePlugin(func(r *relay) host.Plugin {
			in := &inbox{relay: r}
			return host.Plugin{
				Inbox: in.once, InboxTakesHistory: o.takesHistory, Schedule: ownTransactions{r}, Cron: r.cron.adopt,
				Health: r.health, Attach: r.attach,
			}
		}),
		// By way of the publisher, the relay starts after the bus is open and stops before it closes.
		fx.Invoke(func(lc fx.Lifecycle, r *relay, p *publisher.Publisher) {
			r.cron.publisher = p
			lc.Append(fx.StartStopHook(r.start, r.stop))
		}),
	)
}

// service is what the outbox, the relay and the inbox of one host share.
type service struct {
	options
	db       *database
	bus      bus.Bus
	settings bus.Settings
	log      *slog.Logger
}

type databases struct {
	fx.In
	Pool *pgxpool.Pool `optional:"true"`
	SQL  *sql.DB       `optional:"true"`
}

func (o options) open(in databases) (*service, error) {
	const where = "outbox.Module"
	switch {
	case o.keepIDs <= 0 || o.maxDelay <= 0:
		return nil, mistake.List{{Where: where, Cause: "KeepIDs or MaxDelay is not above zero", Fix: "give a duration such as time.Hour"}}
	case in.SQL != nil && (in.Pool == nil || sqlite.IsPrivate(in.SQL)):
		return &service{options: o, db: share(in.SQL)}, nil
	case in.Pool != nil:
		return &service{options: o, db: share(in.Pool)}, nil
	}
	return nil, mistake.List{{Where: where, Cause: "there is no database",
		Fix: "provide a *pgxpool.Pool or a *sql.DB with RegisterDependencies; in a test, use outboxtest.Module()"}}
}

func (s *service) now() time.Time { return s.settings.Clock.Now() }

func (s *service) attach(b bus.Bus, log *slog.Logger) error {
	s.bus, s.settings, s.log = b, b.Settings().WithDefaults(), log.With("part", "outbox")
	return nil
}

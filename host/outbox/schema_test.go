package outbox

import (
	"errors"
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestMigrateFromManyAtOnce(t *testing.T) {
	onPostgres(t, func(t *testing.T, driver string) {
		r := newRig(t, hosttest.InMemory(t), driver, server.NewDatabase(t)+"&default_transaction_isolation=serializable", 8)
		results := make(chan error, 8)
		for range cap(results) {
			go func() { results <- r.migrate() }()
		}
		for range cap(results) {
			hosttest.Must(t, hosttest.Receive(t, results))
		}
		hosttest.Equal(t, "versions", r.count("nijn_schema"), 1)
	})
}

func TestHostStartsOnlyOnItsVersion(t *testing.T) {
	onPostgres(t, func(t *testing.T, driver string) {
		r := newRig(t, hosttest.InMemory(t), driver, "", 1)
		start := func() error {
			return r.Create(hostbuilder.New().RegisterDependencies(r.supply(), Module())).StartListening(t.Context())
		}
		hosttest.Mentions(t, start(), "at version 0", "outbox.Migrate", "outbox.Schema(0)")
		r.exec(Schema(0))
		hosttest.Must(t, start())
		r.exec("UPDATE nijn_schema SET version = 99")
		hosttest.Mentions(t, start(), "version 99", "upgrade nijn")
	})
}

func TestModuleNamesItsMistakes(t *testing.T) {
	b := hosttest.InMemory(t).Bus
	_, err := hostbuilder.New().WithBus(b).RegisterDependencies(Module()).CreateHost()
	hosttest.Mentions(t, err, "there is no database", "*pgxpool.Pool")
	_, err = hostbuilder.New().WithBus(b).RegisterDependencies(Module(KeepIDs(0))).CreateHost()
	hosttest.Mentions(t, err, "KeepIDs", "above zero")
}

func TestAStepBackAndUpKeepsWhatIsScheduled(t *testing.T) {
	inMemory(t, drivers[:1], 4, func(t *testing.T, r *rig) {
		_, h := r.start(hostbuilder.New())
		hosttest.Must(t, errors.Join(later(t.Context(), h.Publisher(), 1, day), h.Close()))
		r.exec("UPDATE nijn_schema SET version = 2")
		hosttest.Must(t, r.migrate())
		r.start(hostbuilder.New())
		r.advance(day)
		r.expectOnly(1)
	})
}

func TestSQLiteMigratesFromVersion2(t *testing.T) {
	inMemory(t, drivers[2:], 4, func(t *testing.T, r *rig) {
		r.exec("DROP TABLE nijn_schedule; DROP TABLE nijn_cron; UPDATE nijn_schema SET version = 2")
		hosttest.Must(t, r.migrate())
		_, h := r.start(hostbuilder.New())
		hosttest.Must(t, later(t.Context(), h.Publisher(), 1, 0))
		r.expect("seen", 1)
	})
}

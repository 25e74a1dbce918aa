package combination

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/publisher"
)

// migration takes the outbox's tables from the released version to the current one, back, and up again.
type migration struct {
	outboxStage
	bus  bus.Bus
	sent *recorder
}

func TestMigrateTheTablesUnderTheRelease(t *testing.T) {
	t.Parallel()
	old := releasedActor(t)
	currentActor(t)
	var all []subtest
	for name, firstUpgrade := range map[string]func(migration){"busy": migration.upgradeUnderLoad, "cut-off": migration.upgradeWhileCutOff} {
		all = append(all, subtest{name, func(t *testing.T) { newMigration(t, old).play(firstUpgrade) }})
	}
	runAll(t, len(all), all)
}

func newMigration(t *testing.T, program string) migration {
	m := migration{outboxStage: newOutboxStage(t, program)}
	m.sent = &recorder{broker: m.broker}
	m.broker = m.sent
	var err error
	m.bus, err = m.broker.builder().Connect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, m.bus.Close()) })
	return m
}

func (m migration) play(firstUpgrade func(migration)) {
	old := m.members[0]
	m.wantVersion(1)
	m.work(old)
	m.jam(old, "failed-before-the-upgrade")

	firstUpgrade(m)
	m.wantVersion(3)
	remindNow := m.scheduleReminder()
	m.work(old)
	m.unjam("failed-before-the-upgrade")
	m.stop(old)
	current := m.members[0]
	m.repeatJobs(current)
	m.wantTheReleaseRefused()

	m.jam(current, "failed-before-the-step-back")
	m.require("rows to be held", func() bool { return m.database.number(`SELECT count(*) FROM nijn_outbox WHERE held`) > 0 })
	m.stop(current)
	m.database.exec(stepBack(m.t))
	old = m.add(releasedActor(m.t))
	m.wantVersion(1)
	m.repeatJobs(old)
	m.unjam("failed-before-the-step-back")

	m.upgradeUnderLoad()
	m.wantVersion(3)
	m.stop(old)
	m.repeatJobs(m.members[0])
	remindNow()
	m.conclude()

	for _, j := range m.jobs {
		if runs := len(m.places(j.ID, service.Began)); runs != 1 {
			m.t.Fatalf("job %d ran %d times, want once:\n%s", j.ID, runs, m.story(j.ID))
		}
	}
}

// upgradeUnderLoad starts a current instance while the released one handles jobs and writes notes.
func (m migration) upgradeUnderLoad() {
	old := m.members[0]
	m.deploy()
	for range 3 {
		m.publishWave()
	}
	m.join()
	current := m.members[1]
	m.require("the current instance to handle a job", func() bool {
		if m.followUpsDue() < 3*m.load.jobs {
			m.publishWave()
			m.writeNotes(old, 20)
		}
		return slices.ContainsFunc(m.records, func(r service.Record) bool { return r.Event == service.Began && r.Process == current.id })
	})
	m.awaitHealth()
	m.work(current)
}

// upgradeWhileCutOff leaves a current instance the rows and jobs that the released one cannot get to.
func (m migration) upgradeWhileCutOff() {
	const waiting = 300
	old := m.members[0]
	old.process().proxy.Down()
	m.writeNotes(old, waiting)
	m.publishWave()
	if rows := m.database.outboxRows(); rows < waiting {
		m.t.Fatalf("the outbox has %d rows, want at least %d", rows, waiting)
	}
	m.deploy()
	m.join()
	m.awaitReady()
	m.settle()
	m.require("the waiting rows to be sent", func() bool { return m.database.outboxRows() <= 1+behindAJam })
	old.process().proxy.Up()
	m.awaitHealth()
}

// work publishes jobs, has an instance write notes, and waits for the jobs.
func (m migration) work(writer *member) {
	m.publishWave()
	m.writeNotes(writer, 40)
	m.settle()
}

// repeatJobs sends every job so far again, under its first message id, and new ones behind them.
func (m migration) repeatJobs(only *member) {
	must(m.t, m.bus.Publish(m.t.Context(), m.sent.messages...))
	m.work(only)
}

// scheduleReminder schedules a note for tomorrow, by a host that does not run. The function that it
// returns checks that no instance has sent or lost it since, and then has one sent at once.
func (m migration) scheduleReminder() (remindNow func()) {
	const name = "reminder"
	ctx := m.t.Context()
	must(m.t, m.bus.Declare(ctx, bus.Topology{Queues: []bus.Queue{{Name: name, Kind: bus.Classic}}}))
	h, err := hostbuilder.New().WithBus(m.bus).RegisterDependencies(fx.Supply(m.database.pool), outbox.Module()).CreateHost()
	must(m.t, err)
	m.t.Cleanup(func() { must(m.t, h.Close()) })
	p := h.Publisher().With(publisher.Queue(name), publisher.ScheduleID(name))
	must(m.t, p.With(publisher.After(24*time.Hour)).Publish(ctx, service.Note{}))
	return func() {
		inTime, err := p.Cancel(ctx, name)
		if sent := m.rabbit.waitingIn(name); err != nil || !inTime || sent > 0 {
			m.t.Fatalf("tomorrow's reminder was sent %d times, and Cancel = %v, %v", sent, inTime, err)
		}
		must(m.t, p.With(publisher.After(0)).Publish(ctx, service.Note{}))
		m.require("the reminder to reach its queue", func() bool { return m.rabbit.waitingIn(name) > 0 })
	}
}

const behindAJam = 5

// jam writes a row for a queue that does not exist, and more rows of its key. The name is that of both key and queue.
func (m migration) jam(writer *member, name string) {
	notes := []service.Note{{Key: name, Queue: name}}
	for range behindAJam {
		notes = append(notes, m.nextNote(name))
	}
	must(m.t, writer.process().writeNotes(notes...))
	m.require("the row to fail", func() bool {
		return m.database.number(`SELECT count(*) FROM nijn_outbox WHERE retry_at IS NOT NULL`) > 0
	})
}

// unjam checks that only the jammed key has waited. Then it makes the missing queue, and waits for that key too.
func (m migration) unjam(name string) {
	m.awaitNotes(name)
	if early := m.notesArrived()[name]; early > 0 {
		m.t.Fatalf("%d notes have overtaken the failed row of the key %q", early, name)
	}
	must(m.t, m.bus.Declare(m.t.Context(), bus.Topology{Queues: []bus.Queue{{Name: name, Kind: bus.Classic}}}))
	m.database.exec(`UPDATE nijn_outbox SET retry_at = now() WHERE retry_at IS NOT NULL`)
	m.awaitNotes("")
	m.require("the failed row to reach its queue", func() bool { return m.rabbit.waitingIn(name) > 0 })
}

func (m migration) wantVersion(want int) {
	m.t.Helper()
	if got := m.database.number(`SELECT version FROM nijn_schema`); got != want {
		m.t.Fatalf("the tables are at version %d, want %d", got, want)
	}
}

func (m migration) wantTheReleaseRefused() {
	m.rabbit.program = releasedActor(m.t)
	p := m.rabbit.start(m.config(mostProcesses)).(*process)
	m.require("the release to refuse the new tables", p.ended)
	if code := p.Wait(); code != 1 || !strings.Contains(p.Output(), "the tables are at version 3") {
		m.t.Fatalf("the release ended with code %d, want 1 and the tables' version:\n%s", code, p.Output())
	}
}

// stepBack returns the SQL that the changelog gives for going back to the release.
func stepBack(t *testing.T) string {
	changelog, err := os.ReadFile(filepath.Join(root, "CHANGELOG.md"))
	must(t, err)
	found := regexp.MustCompile("(?s)# The step back\n.*?```sql\n(.*?)```").FindSubmatch(changelog)
	if found == nil {
		t.Fatal(`CHANGELOG.md has no SQL under "The step back"`)
	}
	return string(found[1])
}

// recorder is a broker that keeps what the test publishes.
type recorder struct {
	broker
	messages []bus.Message
}

func (r *recorder) publisher() *publisher.Publisher {
	return r.broker.publisher().With(publisher.Use(func(ctx context.Context, messages []bus.Message, next func(context.Context) error) error {
		r.messages = append(r.messages, messages...)
		return next(ctx)
	}))
}

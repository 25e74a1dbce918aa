package combination

import (
	"syscall"
	"testing"
	"time"

	"github.com/nijn/nijn/host/outbox"
)

func TestAnotherInstanceTakesOverFromAFrozenRelay(t *testing.T) {
	t.Parallel()
	current, old := currentActor(t), releasedActor(t)
	runAll(t, 2, []subtest{
		{"current", func(t *testing.T) { takeOver(t, current) }},
		{"released", func(t *testing.T) { takeOver(t, old) }},
	})
}

// takeOver freezes an instance of the program, and leaves its rows to a current one.
func takeOver(t *testing.T, program string) {
	s := newOutboxStage(t, program)
	must(t, outbox.Migrate(t.Context(), s.database.pool))
	sleeper := s.members[0]
	frozen := s.freezeWhileRelaying(sleeper)
	backlog := s.database.outboxRows()

	s.deploy()
	s.join()
	other := s.members[1]
	// The stage's patience is the bound: three times the longest that the manual names.
	s.require("the other instance to send the rows", func() bool { return s.database.outboxRows() == 0 })
	t.Logf("a backlog of %d rows was sent %v after the freeze", backlog, time.Since(frozen).Round(10*time.Millisecond))
	s.awaitNotes("")
	s.require("the other instance to be healthy", other.healthy)

	// What the sleeper still has in hand now follows as duplicates. It also has to relay again, by itself.
	sleeper.process().Signal(syscall.SIGCONT)
	s.awaitHealth()
	s.stop(other)
	s.writeNotes(sleeper, 100)
	s.conclude()
}

// freezeWhileRelaying stops the only instance while it has claimed rows, and returns when that was.
func (s outboxStage) freezeWhileRelaying(m *member) time.Time {
	p := m.process()
	// With a distant broker, the relay spends most of a backlog waiting for confirms.
	p.proxy.Delay(50 * time.Millisecond)
	p.proxy.Cut()
	hasClaim := func() bool {
		return s.database.number(`SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
			WHERE locktype = 'advisory' AND granted AND datname = current_database()`) > 0
	}
	for range 10 {
		s.writeNotes(m, 2000)
		s.require("the relay to begin", func() bool { return hasClaim() || s.database.outboxRows() == 0 })
		p.Signal(syscall.SIGSTOP)
		frozen := time.Now()
		s.pause(300 * time.Millisecond) // for a commit that was on its way
		if hasClaim() {
			return frozen
		}
		p.Signal(syscall.SIGCONT)
	}
	s.t.Fatal("the relay was between two passes at every freeze, so this proves nothing")
	return time.Time{}
}

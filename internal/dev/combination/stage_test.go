package combination

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/publisher"
)

// broker is RabbitMQ or the test bus.
type broker interface {
	start(service.Config) instance
	// builder makes a host of the test's own.
	builder() *hostbuilder.Builder
	publisher() *publisher.Publisher
	// parked returns all that has been in the error queue. The queue has to exist.
	parked() []parking
}

// stage plays one draw, and keeps its history. It is for one goroutine.
type stage struct {
	history
	t       *testing.T
	broker  broker
	load    load
	random  *rand.Rand
	dir     string
	journal *service.Journal
	// These are nil unless the queue has the inbox.
	database   *database
	subscriber *subscriber

	members     []*member // the instances that should be running
	everyone    []*member // those that have ended too
	declared    time.Time // when the queues were made
	gates       int
	nudged      time.Time
	cancellable []int32 // the jobs with a reminder that no job cancels yet
	// patience is how long nothing may happen before the service counts as stuck.
	patience time.Duration
}

// newStage returns once the instances have started. It uses the server only for a queue with the inbox.
func newStage(t *testing.T, b broker, server *postgres, d draw) *stage {
	s := &stage{
		history: history{setup: d.setup}, t: t, broker: b, load: d.load,
		random: rand.New(rand.NewPCG(d.seed, 1)), dir: t.TempDir(), patience: 30 * time.Second,
	}
	var err error
	s.journal, err = service.OpenJournal(s.dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.journal.Close()) })
	if d.hasInbox() {
		s.database, s.subscriber = server.newDatabase(t), newSubscriber(t, b.builder())
	}
	for range d.instances {
		s.join()
		s.awaitReady()
	}
	s.declared = time.Now()
	return s
}

// finish sends a last wave, which shows that the service still works and comes
// behind anything that is about to be repeated. Then it stops the service.
func (s *stage) finish() {
	s.awaitReady()
	s.publishWave()
	s.settle()
	if s.schedules {
		s.outlastSchedules()
	}
	s.survivors = nil
	for _, m := range s.members {
		s.survivors = append(s.survivors, m.id)
	}
	s.stop(s.members...)
	s.pause(100 * time.Millisecond) // for what was parked last to reach the test
}

// settle waits until each job is handled or parked, for as long as that comes nearer.
// With the inbox it waits for the follow-ups and reminders too. It reports whether all came.
func (s *stage) settle() bool {
	left := func() (jobs, deaths int) {
		var running []int32
		for _, m := range s.members {
			running = append(running, m.id)
		}
		return len(s.unfinished(running)) + s.followUpsDue() + len(s.remindersDue()), min(s.count(service.Killing), 2*mostDeaths)
	}
	s.catchUp()
	for jobs, deaths := left(); jobs > 0; jobs, deaths = left() {
		if !s.await(func() bool {
			j, d := left()
			nearer := j < jobs || d > deaths
			if !nearer {
				s.nudge()
			}
			return nearer
		}) {
			return false
		}
	}
	return true
}

// await polls, since a file gives no signal. Running out of patience is no
// failure in itself: the rules say what went wrong.
func (s *stage) await(done func() bool) bool {
	if s.poll(s.patience, done) {
		return true
	}
	s.t.Logf("%s stuck for %v", time.Now().Format("15:04:05.000"), s.patience)
	s.patience = min(s.patience, 10*time.Second)
	return false
}

func (s *stage) pause(d time.Duration) { s.poll(d, func() bool { return false }) }

func (s *stage) poll(d time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(d); ; time.Sleep(15 * time.Millisecond) {
		s.catchUp()
		if done() {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
	}
}

// catchUp brings the history up to date, and replaces the instances that have died.
func (s *stage) catchUp() {
	s.restartTheDead()
	records, err := s.journal.ReadNew()
	must(s.t, err)
	s.add(records...)
	if s.hasInbox() {
		s.arrivals = s.subscriber.arrivals()
	}
	if !s.declared.IsZero() {
		s.parked = s.broker.parked()
	}
}

func (s *stage) note(e service.Event, process int32) {
	s.journal.Write(service.Record{Event: e, Process: process})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

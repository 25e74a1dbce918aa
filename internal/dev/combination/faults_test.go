package combination

import (
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// faultType is one way to disturb a service.
type faultType struct {
	name string
	play func(*stage, fault)
	// weight is its share of the draws. Those that take long have a small one.
	weight        int
	mostTimes     int
	oncePerDraw   bool
	onTestbus     bool
	killsBroker   bool
	killsDatabase bool
	suits         func(setup) bool // nil suits all
}

// pastTheLimit is more returns than the delivery limit allows, or than a killer gets.
const pastTheLimit = 7

var faultTypes = []faultType{
	{name: "clean stop", play: stopCleanly, weight: 8, mostTimes: pastTheLimit, onTestbus: true},
	{name: "overdue stop", play: stopOverdue, weight: 6, mostTimes: pastTheLimit, oncePerDraw: true, onTestbus: true},
	{name: "reset", play: reset, weight: 8, mostTimes: pastTheLimit, onTestbus: true},
	{name: "failing jobs", play: publishFailing, weight: 8, mostTimes: 3, onTestbus: true},
	{name: "reset noticed late", play: resetNoticedLate, weight: 5, mostTimes: 2},
	{name: "SIGKILL", play: kill, weight: 5, mostTimes: 2, oncePerDraw: true},
	{name: "killing jobs", play: publishKillers, weight: 4, mostTimes: 2, oncePerDraw: true, suits: sharesItsQueue},
	{name: "large bodies", play: flood, weight: 2, mostTimes: 1, oncePerDraw: true},
	{name: "broker kill", play: killBroker, weight: 1, mostTimes: 1, oncePerDraw: true, killsBroker: true},
	{name: "database kill", play: killDatabase, weight: 10, mostTimes: 1, oncePerDraw: true, onTestbus: true, killsDatabase: true, suits: setup.hasInbox},
}

func testbusFaultTypes() []faultType {
	return slices.DeleteFunc(slices.Clone(faultTypes), func(f faultType) bool { return !f.onTestbus })
}

func sharesItsQueue(s setup) bool { return !s.settings.PerInstance }

func stopCleanly(s *stage, f fault) {
	for range f.times {
		before := len(s.records)
		s.publishWave()
		s.await(func() bool { return s.lastToBegin(before) != 0 })
		s.replace(s.stop, s.victims(f, s.lastToBegin(before))...)
	}
}

func stopOverdue(s *stage, f fault) {
	s.duringSlowJobs(f, func(victims []*member) { s.replace(s.stop, victims...) })
}

func kill(s *stage, f fault) {
	s.duringSlowJobs(f, func(victims []*member) { s.replace(s.kill, victims...) })
}

func reset(s *stage, f fault) {
	s.duringSlowJobs(f, func(victims []*member) {
		s.note(service.Disconnecting, 0)
		for _, m := range victims {
			m.disconnect()
		}
		s.pause(100 * time.Millisecond) // or they would still call themselves healthy
		s.awaitHealth()
		s.note(service.Reconnected, 0)
	})
}

// resetNoticedLate lets instances reconnect while the broker keeps messages for their old connections.
func resetNoticedLate(s *stage, f fault) {
	s.duringSlowJobs(f, func(victims []*member) {
		s.note(service.Disconnecting, 0)
		var notices []func()
		for _, m := range victims {
			notices = append(notices, m.process().proxy.CutClients())
		}
		s.publishWave()
		s.pause(1500 * time.Millisecond)
		for _, notice := range notices {
			notice()
		}
		s.awaitHealth()
		s.note(service.Reconnected, 0)
	})
}

func killBroker(s *stage, f fault) {
	broker := s.broker.(*rabbit)
	// RabbitMQ can lose a quorum queue that is younger than this when it is killed.
	s.pause(time.Until(s.declared.Add(5 * time.Second)))
	s.duringSlowJobs(f, func([]*member) {
		s.publishWave()
		s.note(service.KillingBroker, 0)
		broker.killAndRestart()
		// A dead letter whose queue was not back yet is sent again after three minutes.
		if !s.allHealthy() {
			s.patience = 4 * time.Minute
		}
		s.awaitHealth()
		s.note(service.BrokerBack, 0)
	})
}

// killDatabase strikes twice: among quick jobs, where it may hit a commit, and
// then under slow ones, which succeed in a transaction that is gone.
func killDatabase(s *stage, f fault) {
	outage := func([]*member) {
		s.note(service.KillingDatabase, 0)
		s.database.server.Kill()
		s.publishWave()
		s.pause(300 * time.Millisecond) // well past the first retry
		s.database.restart()
		s.awaitHealth()
		s.note(service.DatabaseBack, 0)
	}
	s.awaitReady() // an instance cannot start without its database
	before := len(s.records)
	s.publishWave()
	s.await(func() bool { return s.lastToBegin(before) != 0 })
	outage(nil)
	s.duringSlowJobs(f, outage)
}

// publishFailing does not wait for the retries, so that the next fault strikes during them.
func publishFailing(s *stage, f fault) {
	var failing []service.Job
	for _, fails := range []int{s.attempts() - 1, s.attempts(), 1}[:f.times] {
		j := s.healthyJob()
		j.Fails = fails
		failing = append(failing, j)
	}
	s.publishWave(failing...)
}

func publishKillers(s *stage, f fault) {
	killers := make([]service.Job, f.times)
	for i := range killers {
		killers[i] = s.healthyJob()
		killers[i].Kills = true
	}
	s.publishWave(killers...)
	s.settle()
}

// flood teaches the consumers that jobs are small and quick, and then sends
// far more than they may hold in jobs that are large and slow.
func flood(s *stage, _ fault) {
	const small, large = 1000, 112
	quick := make([]service.Job, small)
	for i := range quick {
		quick[i].Key = s.healthyJob().Key
	}
	s.send(quick...)
	s.settle()

	gate, padding := s.newGate(), strings.Repeat("x", 1<<20)
	s.note(service.Flooding, 0)
	for range large {
		s.publish(service.Job{Key: s.healthyJob().Key, Gate: gate, Padding: padding})
	}
	s.pause(time.Second)
	for _, m := range s.members {
		// A consumer may overshoot, as long as it then gives back.
		var heap int32
		s.await(func() bool {
			heap = m.process().heapMiB()
			return heap <= s.mostMiB()
		})
		s.journal.Write(service.Record{Event: service.Weighed, Process: m.id, MiB: heap})
	}
	s.openGate(gate)
	s.settle()
	s.note(service.FloodOver, 0)
}

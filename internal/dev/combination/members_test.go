package combination

import (
	"os"
	"slices"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// instance is a process, or a host on the test bus.
type instance interface {
	// stop asks it to stop. The result waits for that, and says whether it was clean.
	stop() (wait func() bool)
	disconnect()
	setPaused(bool) error
	healthy() bool
	ended() bool
	output() string
}

// member is an instance with its number in the journal.
type member struct {
	instance
	id int32
}

// process is for instances on RabbitMQ.
func (m *member) process() *process { return m.instance.(*process) }

// mostProcesses ends a draw whose instances die without end.
const mostProcesses = 100

// join starts one more instance, and does not wait for it.
func (s *stage) join() {
	if len(s.everyone) == mostProcesses {
		s.judge(rules)
		s.t.Fatalf("gave up after %d processes", mostProcesses)
	}
	id := int32(len(s.everyone) + 1)
	m := &member{s.broker.start(s.config(id)), id}
	s.members, s.everyone = append(s.members, m), append(s.everyone, m)
}

func (s *stage) config(process int32) service.Config {
	c := service.Config{Dir: s.dir, Process: process, Listener: s.listener, Queue: s.settings, Ticks: s.schedules, Timeouts: s.timeouts}
	if s.hasInbox() {
		c.Database = s.database.url
	}
	return c
}

// leave records how a member ended.
func (s *stage) leave(m *member, how service.Event) {
	s.note(how, m.id)
	s.members = slices.DeleteFunc(slices.Clone(s.members), func(other *member) bool { return other == m })
}

func (s *stage) stop(victims ...*member) {
	var waits []func() bool
	for _, m := range victims {
		s.note(service.Stopping, m.id)
		waits = append(waits, m.stop())
	}
	for i, m := range victims {
		if waits[i]() {
			s.leave(m, service.Stopped)
		} else {
			s.leave(m, service.StoppedOverdue)
		}
	}
}

func (s *stage) kill(victims ...*member) {
	for _, m := range victims {
		p := m.process()
		s.note(service.SendingKill, m.id)
		p.Signal(os.Kill)
		p.Wait()
		s.leave(m, service.Died)
	}
}

// replace ends instances in the given way, and then starts as many.
func (s *stage) replace(end func(...*member), victims ...*member) {
	end(victims...)
	for range victims {
		s.join()
	}
	s.awaitReady()
}

func (s *stage) restartTheDead() {
	for _, m := range s.members {
		if m.ended() {
			s.leave(m, service.Died)
			s.join()
		}
	}
}

// victims returns whom a fault strikes, given the process that is busy, if any is.
func (s *stage) victims(f fault, busy int32) []*member {
	if f.everyone {
		return s.members
	}
	i := slices.IndexFunc(s.members, func(m *member) bool { return m.id == busy })
	return []*member{s.members[max(i, 0)]}
}

func (s *stage) awaitReady() {
	s.awaitMembers("start", func(m *member) bool { return s.find(service.Ready, m.id) >= 0 })
}

func (s *stage) awaitHealth() { s.awaitMembers("become healthy", (*member).healthy) }

func (s *stage) awaitMembers(what string, done func(*member) bool) {
	var late int
	if !s.await(func() bool {
		late = slices.IndexFunc(s.members, func(m *member) bool { return !done(m) })
		return late < 0
	}) {
		m := s.members[late]
		s.t.Fatalf("process %d did not %s.\n%s%s", m.id, what, s.story(0), lastWords(m))
	}
}

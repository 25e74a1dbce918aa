package combination

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// duringSlowJobs strikes f.times, each time while the same slow jobs are running.
func (s *stage) duringSlowJobs(f fault, strike func(victims []*member)) {
	gate := s.newGate()
	slow := s.publishSlow(gate, f.stubborn)
	// With one worker, either job may be the one that waits behind the other.
	busy := func() int32 { return cmp.Or(s.runner(slow[0]), s.runner(slow[1])) }
	for range f.times {
		s.await(func() bool { return busy() != 0 || slices.ContainsFunc(slow, s.isParked) })
		strike(s.victims(f, busy()))
		if s.settings.PerInstance && busy() == 0 {
			break // the jobs went with their queue
		}
	}
	s.probeBeside(slow)
	s.openGate(gate)
}

// publishSlow puts two jobs that wait for the gate in the middle of a wave, and
// returns their ids. They have keys of their own, each with one job behind it:
// more could fill a partitioned queue's prefetch, which may then stop the other keys.
func (s *stage) publishSlow(gate int, stubborn bool) (ids []int32) {
	a, b := fmt.Sprint("slow-a", gate), fmt.Sprint("slow-b", gate)
	first := s.publishWave(
		service.Job{Key: a, Gate: gate, Stubborn: stubborn}, service.Job{Key: b, Gate: gate, Stubborn: stubborn},
		service.Job{Key: a}, service.Job{Key: b},
	)
	return []int32{first, first + 1}
}

// probeBeside records it if slow jobs that have merely come back are run alone.
// They should all be running, and a new job should get past them if there is room for it.
func (s *stage) probeBeside(slow []int32) {
	if s.workers() == 1 || s.settings.PerInstance || s.count(service.Died) > 0 || s.hasBreaker() && !s.allHealthy() {
		return
	}
	probe := s.publish(service.Job{Key: "probe"})
	heldUp := func() int32 {
		if i := slices.IndexFunc(slow, func(id int32) bool { return s.runner(id) == 0 && !s.isParked(id) }); i >= 0 {
			return slow[i]
		}
		if s.handlersAtOnce() > len(slow) && !s.isDone(probe, anyProcess) {
			return probe
		}
		return 0
	}
	if !s.await(func() bool { return heldUp() == 0 }) {
		s.journal.Write(service.Record{Event: service.HeldUp, Job: heldUp()})
	}
}

func (s *stage) newGate() int {
	s.gates++
	return s.gates
}

func (s *stage) openGate(gate int) { must(s.t, service.OpenGate(s.dir, gate)) }

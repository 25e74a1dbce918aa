package combination

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// feature is something that a draw may add to any queue type that it suits. The released commit has none of them.
type feature struct {
	name  string
	suits func(setup) bool // nil suits all
	oneIn int              // its chance
	apply func(*setup)
	// play, if set, joins the draw's row of faults.
	play func(*stage, fault)
}

const drawnRate = 300 // a second

var features = []feature{
	{name: "schedules", suits: setup.hasInbox, oneIn: 1, apply: func(s *setup) { s.schedules = true }},
	{name: "rate", oneIn: 3, apply: func(s *setup) { s.settings.Rate = fmt.Sprint(drawnRate, "/s") }},
	{name: "breaker", suits: func(s setup) bool { return !s.settings.Ordered }, oneIn: 3, apply: addBreaker, play: outage},
	{name: "timeout", oneIn: 3, apply: func(s *setup) { s.timeouts = true }, play: publishHanging},
	{name: "later", oneIn: 3, play: publishUnripe},
	{name: "pause", oneIn: 3, play: pauseQueue},
}

// withFeatures has random numbers of its own, so that a seed draws the same queue and faults without them.
func (d draw) withFeatures() draw {
	r := rand.New(rand.NewPCG(d.seed, 2))
	for _, f := range features {
		if r.IntN(f.oneIn) > 0 || f.suits != nil && !f.suits(d.setup) {
			continue
		}
		d.features = append(d.features, f.name)
		if f.apply != nil {
			f.apply(&d.setup)
		}
		if f.play != nil {
			step := fault{faultType: faultType{name: f.name, play: f.play}, times: 1, everyone: pick(r, false, false, true)}
			d.faults = slices.Insert(slices.Clone(d.faults), r.IntN(len(d.faults)+1), step)
		}
	}
	return d
}

// addBreaker trips so soon that, on up to two instances, an outage cannot use all of a job's attempts.
func addBreaker(s *setup) {
	s.settings.Breaker = "1,100ms"
	if s.instances == 1 {
		s.settings.Breaker = "2,100ms"
	}
}

func (s setup) hasBreaker() bool { return s.settings.Breaker != "" }

// outage fails a whole wave for longer than its retries would last.
func outage(s *stage, _ fault) {
	if s.instances >= s.attempts() {
		publishFailing(s, fault{times: 2})
		return
	}
	s.awaitReady()
	s.settle() // a success would close the breaker
	gate, wave := s.newGate(), s.healthyWave()
	for i := range wave {
		wave[i].Needs = gate
	}
	before := len(s.records)
	s.publish(wave...)
	s.await(func() bool { return s.lastToBegin(before) != 0 })
	s.pause(1500 * time.Millisecond)
	s.openGate(gate)
	s.settle()
}

// nudge gives an open breaker a job that succeeds. Until one does, the failing ones use no attempt.
func (s *stage) nudge() {
	if s.hasBreaker() && !s.allHealthy() && time.Since(s.nudged) > 300*time.Millisecond {
		s.nudged = time.Now()
		s.send(service.Job{Key: fmt.Sprint("nudge-", len(s.jobs))})
	}
}

func publishHanging(s *stage, _ fault) {
	s.publishWave(service.Job{Key: s.healthyJob().Key, Hangs: true, Fails: s.attempts()})
}

// publishUnripe has a job put itself off more often than it has attempts, while the next fault strikes.
func publishUnripe(s *stage, _ fault) {
	j := s.healthyJob()
	j.Ripe = time.Now().Add(8 * service.PutOffFor)
	s.publishWave(j)
}

// pauseQueue pauses in the middle of one wave, and sends another for the instances that are left.
func pauseQueue(s *stage, f fault) {
	s.awaitReady()
	before := len(s.records)
	s.publishWave()
	s.await(func() bool { return s.lastToBegin(before) != 0 })
	paused := s.victims(f, s.lastToBegin(before))
	for _, m := range paused {
		must(s.t, m.setPaused(true))
		s.note(service.Paused, m.id)
	}
	s.publishWave()
	if len(paused) == len(s.members) || s.settings.PerInstance {
		s.pause(300 * time.Millisecond)
	} else if !s.settle() {
		s.note(service.HeldBack, paused[0].id)
	}
	s.awaitHealth()
	for _, m := range paused {
		s.note(service.Resuming, m.id)
		must(s.t, m.setPaused(false))
	}
}

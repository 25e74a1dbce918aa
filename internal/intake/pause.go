package intake

import "github.com/nijn/nijn/bus"

// pausing is why a queue takes nothing on this instance.
type pausing struct {
	byHand  bool
	resting bool // its sources are paused, by hand or by the breaker
}

// SetPaused pauses or resumes the queue that the user calls name, now or from its start. It does not wait.
func (in *Intake) SetPaused(name string, paused bool) {
	in.pausing.Lock()
	defer in.pausing.Unlock()
	in.pausedByHand[name] = paused
	in.applyPauses()
}

// applyPauses is called with pausing held.
func (in *Intake) applyPauses() {
	for _, q := range in.all() {
		paused, changed := in.pausedByHand[q.route.Base], false
		q.changing(func() {
			changed, q.byHand = q.byHand != paused, paused
			q.updateRest()
		})
		if changed && paused {
			q.log.Info("paused")
		} else if changed {
			q.log.Info("resumed")
		}
	}
}

// updateRest pauses or resumes the sources, if that is due.
func (s *scheduler) updateRest() {
	rest := s.byHand || s.breaker.rests()
	if rest == s.resting || s.closed {
		return
	}
	s.resting = rest
	for _, from := range s.sources {
		if rest {
			s.giveBack(from, bus.Pause)
			// What it gets when it goes on may have to go back again, so it begins with little.
			from.window = newWindow(s.leastWant())
			from.Want(from.want)
		} else {
			from.Resume()
		}
	}
}

// shed gives back what a resting queue has come by since it was paused.
func (s *scheduler) shed() {
	for _, from := range s.sources {
		if s.entries.find(func(e *entry) bool { return e.source == from && e.state != running && !e.noting }) != nil {
			s.giveBack(from, bus.Pause)
		}
	}
}

// isHeldBack reports whether what is ready has to wait for a pause, the breaker or the rate.
func (s *scheduler) isHeldBack() bool {
	return s.resting || s.breaker.state != closed || s.pace != nil && s.pace.tooSoon
}

package intake

// A command that did not pass the broker still counts towards its queue's
// concurrency. The methods here lock the mutex.

// takePlace waits for a worker's place.
func (s *scheduler) takePlace() (leave func()) {
	s.changing(func() {
		s.awaitPlace()
		s.running++
	})
	return func() { s.changing(func() { s.running-- }) }
}

// lendPlace lets such a command have the place of a job that is waiting, perhaps for that command's caller.
func (s *scheduler) lendPlace() (takeBack func()) {
	s.changing(func() { s.lent++ })
	return func() {
		s.changing(func() {
			s.awaitPlace()
			s.lent--
		})
	}
}

func (s *scheduler) awaitPlace() {
	for s.callers++; s.running-s.lent >= s.route.Concurrency || s.alone && s.lent == 0; {
		s.changed.Wait()
	}
	s.callers--
}

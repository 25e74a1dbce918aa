package intake

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
	"github.com/nijn/nijn/internal/model/routes"
)

// scheduler holds one queue's deliveries, and hands each to a worker when its turn has come.
// Its methods are called with mu held, unless they lock it themselves.
type scheduler struct {
	route    *routes.Queue
	pipeline *dispatch.Pipeline
	clock    bus.Clock
	governed bool        // it has a rate or a breaker
	slots    int         // how many messages can run at once
	marks    *marks.Book // nil if the queue keeps none
	// paused is set while a suspect of another queue needs the process to itself.
	paused               *atomic.Bool
	untilStop, untilQuit context.Context
	helpers              sync.WaitGroup // the goroutines that hold and mark

	mu      sync.Mutex
	changed sync.Cond
	sources []*source
	feeders int // goroutines that may still bring deliveries
	closed  bool

	entries      entries
	ready        []*entry        // those that wait only for a worker
	lines        map[line]*entry // the last of each line
	inHand, over int

	running int  // batches, and commands that did not pass the broker
	blocked int  // workers' places that held and stuck entries keep
	holding int  // holds that are under way
	stalled bool // the drivers have been told that nothing happens until one ends
	alone   bool // what is running has the queue to itself
	callers int  // commands that wait for a place, and workers that wait to have theirs back
	lent    int  // places of running workers that commands may use

	batchSize  int
	batchTimer *time.Timer
	results    results
	pace       *pace // nil if it has no rate
	breaker    breaker
	pausing
	marking
	reviewing
}

func newScheduler(untilStop, untilQuit context.Context, route *routes.Queue, paused *atomic.Bool) *scheduler {
	s := &scheduler{
		route: route, slots: route.Concurrency * max(route.Batch, 1), batchSize: max(route.Batch, 1), paused: paused,
		untilStop: untilStop, untilQuit: untilQuit, lines: map[line]*entry{}, reviewing: reviewing{patience: bus.DefaultAckTimeout / 3},
		governed: route.Rate.Count > 0 || route.Breaker.Failures > 0,
	}
	s.changed.L = &s.mu
	return s
}

// locked runs do with the mutex held.
func (s *scheduler) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// changing is locked, and then has everyone who waits look again.
func (s *scheduler) changing(do func()) {
	s.locked(do)
	s.changed.Broadcast()
}

func (s *scheduler) currentSources() (sources []*source) {
	s.locked(func() { sources = s.sources })
	return sources
}

// admit locks the mutex.
func (s *scheduler) admit(from *source, arrivals []arrival) {
	if len(arrivals) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if from.inHand == 0 {
		from.wake(arrivals[0].Arrived)
	}
	s.inHand, from.inHand = s.inHand+len(arrivals), from.inHand+len(arrivals)
	for _, a := range arrivals {
		e := s.entries.add()
		e.Delivery, e.source, e.finding = a.Delivery, from, a.finding
		e.needsMark = s.marks != nil && (a.Redelivered || from.suspicious) && !a.finding.Lethal()
		if e.line, e.due = a.line, a.notBefore; e.due.IsZero() {
			s.join(e)
		} else {
			s.setAside(e)
		}
	}
	if s.resting {
		s.shed()
	}
	s.scheduleReview()
	s.wakeOne()
}

// join enqueues an entry for the first time.
func (s *scheduler) join(e *entry) {
	// Messages with no id may be alike and yet distinct. They form a line only behind one that is lost.
	e.inLine = s.route.Partitioned || e.line.key != ""
	s.enqueue(e)
}

// wakeOne wakes a worker, who wakes the next if there is more to do.
func (s *scheduler) wakeOne() {
	if s.callers > 0 {
		s.changed.Broadcast()
	} else {
		s.changed.Signal()
	}
}

// enqueue puts a waiting entry behind the last of its line, or else makes it ready.
func (s *scheduler) enqueue(e *entry) {
	if e.inLine = e.inLine || e.Redelivered && s.lines[e.line] != nil; e.inLine {
		last := s.lines[e.line]
		if s.lines[e.line] = e; last != nil {
			last.behind = e
			return
		}
	}
	s.ready = append(s.ready, e)
}

// take locks the mutex, and waits until it can fill w's batch. It reports false if there will be no more.
func (s *scheduler) take(w *worker) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.untilQuit.Err() == nil {
		if n, now := s.startable(); n > 0 {
			s.begin(w, n, now)
			return true
		}
		// What a retry in place, a pause or a rate holds up stays, once the host is stopping.
		if s.feeders == 0 && s.running == 0 && (len(s.ready) == 0 || s.blocked >= s.route.Concurrency || s.isHeldBack()) {
			s.changed.Broadcast()
			break
		}
		s.reportStall()
		s.changed.Wait()
	}
	return false
}

func (s *scheduler) hasRoom() bool { return s.running+s.blocked < s.route.Concurrency && !s.alone }

// startable returns how many of the ready entries can start now, as one batch.
func (s *scheduler) startable() (n int, now time.Time) {
	if !s.hasRoom() || s.callers > 0 || s.paused.Load() || s.resting {
		return 0, now
	}
	size := s.batchSize
	for slices.ContainsFunc(s.ready[:min(len(s.ready), size)], func(e *entry) bool { return e.Lost() != nil }) {
		s.sweep()
	}
	if s.pace != nil && len(s.ready) < size {
		s.fetchForPace()
	}
	if len(s.ready) == 0 {
		s.lookPastBusyKeys()
		return 0, now
	}
	if now = time.Now(); s.governed {
		if size = s.governedSize(now); size == 0 {
			return 0, now
		}
	}
	if len(s.ready) < size && s.awaitsBatch(now) {
		return 0, now
	}
	batch := s.ready[:min(len(s.ready), size)]
	if slices.ContainsFunc(batch, func(e *entry) bool { return e.needsMark }) {
		s.requestMarks(now)
		return 0, now
	}
	if s.refreshBeforeStart(batch[0], now) {
		return s.startable()
	}
	switch suspect := slices.IndexFunc(batch, (*entry).runsAlone); {
	case suspect < 0:
		return len(batch), now
	case suspect == 0 && s.running == 0:
		return 1, now
	default:
		return suspect, now
	}
}

// awaitsBatch reports whether a batch that is not full may still wait, and sets the timer for that.
func (s *scheduler) awaitsBatch(now time.Time) bool {
	left := s.ready[0].Arrived.Add(s.route.Wait).Sub(now)
	switch {
	case left <= 0 || s.feeders == 0:
		return false
	case s.batchTimer == nil:
		s.batchTimer = time.AfterFunc(left, func() { s.changing(func() {}) })
	default:
		s.batchTimer.Reset(left)
	}
	return true
}

func (s *scheduler) begin(w *worker, n int, now time.Time) {
	w.begin(s.ready[:n], now)
	for _, e := range w.batch {
		e.state, e.worker = running, w
	}
	clear(s.ready[:n])
	if n == len(s.ready) {
		s.ready = s.ready[:0] // which keeps its room
	} else {
		s.ready = s.ready[n:]
	}
	if s.running++; s.governed {
		s.letThrough(w)
	}
	s.endStall()
	s.alone, s.startedSinceRefresh = w.batch[0].runsAlone(), true
	if s.hasRoom() {
		s.wakeOne()
	}
}

// release ends an entry, and lets the next of its line go.
func (s *scheduler) release(e *entry, settled bool) {
	if s.unmark(e, settled); settled && e.noted != "" {
		s.marks.Drop(e.noted)
	}
	if !e.lost {
		e.source.inHand--
	}
	if e.behind != nil {
		s.ready = append(s.ready, e.behind)
	} else if e.inLine {
		delete(s.lines, e.line)
	}
	s.inHand, s.over = s.inHand-1, s.over+1
	s.entries.remove(e)
}

// close locks the mutex. It returns the handlers that have succeeded on each
// message that is to go back, for the next instance.
func (s *scheduler) close() (handled map[marks.Key][]string) {
	s.locked(func() {
		if s.closed = true; s.breaker.stopTimer != nil {
			s.breaker.stopTimer()
		}
		for _, timer := range []*time.Timer{s.batchTimer, s.reviewTimer} {
			if timer != nil {
				timer.Stop()
			}
		}
	})
	s.helpers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	handled = s.results.handled()
	for e := range s.entries.all {
		if e.state != running && e.passesOnPast() {
			handled[marks.KeyOf(&e.Message)] = e.past.Handled
		}
	}
	return handled
}

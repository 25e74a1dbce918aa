package intake

import (
	"context"
	"errors"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/intake/marks"
)

// The broker's ack timeout takes back all that a consumer has, whichever
// delivery was late. So a job has failed only once its own run is that long.

// failAfter ends the context of w's batch once that has run for as long as the ack timeout.
func (s *scheduler) failAfter(w *worker, cause *bus.AckTimeoutError) {
	if w.timeout != nil {
		return
	}
	// A retry in place keeps the message's key, and stays with this instance anyway.
	e, cancel := w.batch[0], w.cancel
	tell := s.marks != nil && len(w.batch) == 1 && !s.route.InPlace && e.ID != "" && !e.source.repeats
	m := &e.Message
	w.allowed = cause.Timeout
	w.timeout = time.AfterFunc(time.Until(w.started.Add(cause.Timeout)), func() {
		cancel(cause)
		if tell {
			s.marks.NoteTimeout(marks.KeyOf(m), cause.Timeout)
		}
	})
}

// failTimedOutElsewhere ends the run of a message that the broker took back from
// another instance. It is that attempt which has failed, and only who has the message can count it.
func (s *scheduler) failTimedOutElsewhere() {
	if s.marks == nil || s.route.Batch > 0 {
		return
	}
	timeouts := s.marks.Timeouts()
	if len(timeouts) == 0 {
		return
	}
	for e := range s.entries.all {
		if timeout, ok := timeouts[e.mark]; ok && e.state == running && !e.lost {
			e.worker.cancel(&bus.AckTimeoutError{Timeout: timeout})
		}
	}
}

// fitBatches halves the size of batches after one has outlasted the ack timeout,
// and doubles it again while they are well within that.
func (s *scheduler) fitBatches(w *worker) {
	switch {
	case s.route.Batch == 0:
	case errors.As(context.Cause(w.ctx), new(*bus.AckTimeoutError)):
		s.batchSize = max(len(w.batch)/2, 1)
	case s.batchSize < s.route.Batch && len(w.batch) == s.batchSize && time.Since(w.started) < s.patience:
		s.batchSize = min(2*s.batchSize, s.route.Batch)
	}
}

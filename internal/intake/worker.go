package intake

import (
	"context"
	"errors"
	"time"

	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/intake/marks"
)

// worker runs one batch after another.
type worker struct {
	queue   *queue
	attempt *dispatch.Attempt
	waiter  dispatch.Waiter

	// The scheduler sets these, with its mutex held.
	batch   []*entry
	started time.Time
	stamp   int64     // of its start, where a rate or breaker has let it through
	mark    marks.Key // of the first entry
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout *time.Timer
	allowed time.Duration // the ack timeout, while that timer is set

	isAlone bool
	jobs    []*dispatch.Job
	losses  []error
}

func (q *queue) newWorker() *worker {
	w := &worker{queue: q, attempt: q.pipeline.NewAttempt()}
	if q.governed {
		w.attempt.Governor = governor{w}
	}
	if w.waiter.LendPlace = w.lendPlace; !q.route.NoAck { // what has been acknowledged cannot go back
		w.waiter.Patience = q.working
	}
	return w
}

// lendPlace also keeps the wait from counting towards the ack timeout.
func (w *worker) lendPlace() (takeBack func()) {
	q, began := w.queue, time.Now()
	takeBackPlace := q.lendPlace()
	return func() {
		takeBackPlace()
		q.locked(func() {
			w.started = w.started.Add(time.Since(began))
			if w.timeout != nil && w.timeout.Stop() {
				w.timeout.Reset(time.Until(w.started.Add(w.allowed)))
			}
		})
	}
}

func (w *worker) begin(batch []*entry, now time.Time) {
	w.batch, w.started, w.mark = append(w.batch[:0], batch...), now, batch[0].mark
	if w.timeout != nil || w.ctx == nil || w.ctx.Err() != nil {
		if w.cancel != nil {
			w.cancel(nil)
		}
		w.ctx, w.cancel = context.WithCancelCause(w.queue.intake.config.Handling)
		w.timeout = nil
	}
}

// endTimeout keeps a job that has ended in time from being reported as late.
func (w *worker) endTimeout() {
	if w.timeout != nil {
		w.timeout.Stop()
	}
}

// work ends when there is no more to do. If a handler ends the goroutine, a new one resumes its attempt.
func (w *worker) work(resume bool) {
	q, ended := w.queue, false
	defer func() {
		if ended {
			q.busy.Done()
			return
		}
		if v := recover(); v != nil {
			panic(v) // handlers' panics are caught earlier; this one is the host's
		}
		go w.work(true)
	}()
	if resume {
		w.attempt.Resume()
		w.conclude()
	}
	for q.take(w) {
		if w.prepare(); len(w.jobs) > 0 {
			w.attempt.Run(w.ctx, w.jobs)
		}
		w.conclude()
	}
	ended = true
}

// prepare makes a job of each entry that has to run.
func (w *worker) prepare() {
	q := w.queue
	if q.route.NoAck {
		for _, e := range w.batch {
			e.source.Working(1)
			e.Ack()
		}
	}
	for _, e := range w.batch {
		switch {
		case e.Redelivered && (!q.resume(e) || q.isPutOffElsewhere(e)):
			continue
		case q.route.NoAck && !e.Confirm(q.intake.config.Handling):
			// It is not run, as it might then run twice.
			q.log.Warn(`the connection was lost as a message was acknowledged; with ack:"false" it may be gone`, "id", e.ID)
			e.verdict = dispatch.Verdict{Outcome: dispatch.Returned}
			continue
		case e.runsAlone():
			if w.isAlone = q.beginAlone(w.mark, e.finding); !w.isAlone {
				e.verdict = dispatch.Verdict{Outcome: dispatch.Returned, Past: e.past}
				continue
			}
		}
		j := &e.job
		j.Delivery, j.Past, j.Replayed, j.Skip = e.Delivery, e.past, e.source.replayed, e.source.skip
		j.Waiter = &w.waiter
		if e.finding.Lethal() {
			j.Lethal = lethal(e.finding)
		}
		w.jobs = append(w.jobs, j)
	}
}

// conclude carries out the batch's verdicts.
func (w *worker) conclude() {
	q := w.queue
	if w.losses = w.losses[:0]; q.governed {
		governor{w}.ended()
	}
	for _, e := range w.batch {
		known := &e.Message
		if e.job.Delivery != nil {
			known = e.job.Known()
			if e.verdict = e.job.Verdict; !e.verdict.Settles() {
				e.past, e.due = e.verdict.Past, q.clock.Now().Add(e.verdict.Wait)
				q.leaveNote(e)
			}
			e.job.Reset()
		}
		loss := q.settle(e)
		if e.noting && (loss != nil || q.taking.Err() != nil) { // no hold will store its note
			q.marks.StoreNotes(q.working)
			e.noting = false
		}
		q.history.note(e, known, e.verdict.Settles() && (loss == nil || !e.verdict.Moves()))
		if w.losses = append(w.losses, loss); q.route.NoAck {
			e.source.Working(-1)
		}
	}
	if w.isAlone {
		w.isAlone = false
		q.endAlone()
	}
	w.jobs = w.jobs[:0]
	q.finish(w, w.losses)
}

var errUnconfirmed = errors.New("the broker has not confirmed the settlement")

// settle is the one place that settles a delivery. It returns why that is lost, if it is.
func (q *queue) settle(e *entry) error {
	switch lost := e.Lost(); {
	case lost != nil:
		return lost
	case q.route.NoAck && e.verdict.Moves():
		if err := e.verdict.Resend(q.intake.config.Handling, q.intake.config.Bus, &e.Message); err != nil {
			q.log.Error(`a message cannot be put off; with ack:"false" it may be gone`, "id", e.ID, "cause", err.Error())
		}
		return nil
	case q.route.NoAck && !e.verdict.Settles():
		return errUnconfirmed // it has been acknowledged, so there is nothing to hold
	case q.route.NoAck || !e.verdict.Settles():
		return nil
	}
	e.verdict.Settle(e.Delivery)
	// Until it is parked for certain it may come again, so what is behind it has to wait.
	if e.verdict.Moves() && (q.route.Partitioned || q.route.Ordered) && !e.Confirm(q.working) {
		return errUnconfirmed
	}
	return e.Lost()
}

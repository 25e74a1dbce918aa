package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// job is one attempt at one delivery.
type job struct {
	ctx        delivery.Context
	release    context.CancelFunc // set if ctx has a deadline
	delivery   *bus.Delivery
	worker     *worker
	candidates []*handler
	takes      filter
	isCommand  bool
	chain      chainState
	// instances are the listeners that were made for this message.
	instances map[*routes.Listener]reflect.Value

	earlier    []string // the handlers that succeeded in earlier attempts
	handled    []*handler
	failures   []failure
	result     []byte // a command's, encoded
	skipped    bool
	admitted   bool
	stopReason string
}

type failure struct {
	handler *handler // nil if none was run
	err     error
}

var errLethal = exceptions.Permanent(errors.New("the process died, time after time, while it was handling this message"))

// newJob begins the attempt after previous, or with nil, the one that the message's headers call for.
func (q *queue) newJob(w *worker, d *bus.Delivery, previous *job) *job {
	j := &job{delivery: d, worker: w, candidates: q.candidates(d.Name)}
	if len(j.candidates) > 0 {
		j.isCommand = j.candidates[0].Kind == contract.Command
	} else {
		j.isCommand = q.Carries == contract.Command || q.Carries == contract.Task && d.ReplyTo != ""
	}
	j.ctx = delivery.Context{Context: q.host.handling, Message: &d.Message, Queue: q.Name, Attempt: 1, Host: q.host.handling}
	j.ctx.Replayed = d.Replayed || w.replay != nil
	if w.local != nil {
		j.ctx.Depth = w.local.depth
	}
	if q.recall(j); previous != nil {
		j.ctx.Attempt, j.earlier = previous.ctx.Attempt+1, previous.succeeded()
	}
	for _, o := range q.host.observers {
		j.ctx.Context = o.Begin(j.ctx.Context, q.Base, &d.Message, j.ctx.Attempt)
	}
	return j
}

// recall reads a message's past. Only one that comes back from this queue's own retries has any.
func (q *queue) recall(j *job) {
	d := j.delivery
	if d.Exchange != "" {
		return
	}
	if from, _ := d.Headers.Text(bus.HeaderQueue); from != q.Name {
		return
	}
	j.ctx.Replayed = j.ctx.Replayed || d.Headers[bus.HeaderReplayed] == true
	if names, _ := d.Headers.Text(bus.HeaderHandled); names != "" {
		j.earlier = strings.Split(names, ",")
	}
	// One that was parked, and put back by an operator, starts its attempts afresh.
	if _, parked := d.Headers[bus.HeaderParkedAt]; !parked {
		failed, _ := d.Headers.Int(bus.HeaderAttempts)
		j.ctx.Attempt += int(min(max(failed, 0), int64(len(q.Retry))))
	}
}

// settle is the one place that decides what becomes of a delivery. If it is to
// be tried again in place, settle waits and returns that attempt.
func (q *queue) settle(j *job) *job {
	if j.release != nil {
		defer j.release()
	}
	if j.admitted && !j.worker.borrows() {
		<-q.slots
	}
	switch {
	case j.skipped:
		q.conclude(j, Skipped)
		j.delivery.Ack()
	case len(j.failures) > 0 && q.host.handling.Err() != nil:
		// The shutdown cut it short. Unsettled, it goes back with its attempts intact.
		q.conclude(j, Returned)
	case j.isCommand && j.delivery.ReplyTo != "":
		// Reply first. After a crash between the two, the command runs again;
		// in the other order its caller would never hear.
		if heard := q.answer(j); !q.NoAck && (j.delivery.Lethal || !heard && j.isStored() && len(j.failures) > 0) {
			q.park(j)
		} else {
			q.acknowledge(j)
		}
	case len(j.failures) == 0:
		q.acknowledge(j)
	case q.NoAck:
		q.logFailures(j, slog.LevelError, `message failed and is dropped, as ack:"false" asks`)
		q.acknowledge(j)
	case j.isCommand || j.ctx.Attempt > len(q.Retry) || j.permanent():
		q.park(j)
	case q.InPlace:
		return q.retryInPlace(j)
	default:
		q.retry(j)
	}
	return nil
}

func (q *queue) acknowledge(j *job) {
	if len(j.failures) == 0 {
		q.conclude(j, Handled)
	} else {
		q.conclude(j, Failed)
	}
	j.delivery.Ack()
}

func (j *job) fail(h *handler, err error) {
	j.failures = append(j.failures, failure{h, err})
	if h != nil && h.Step > 0 && !h.Continue {
		j.chain = chainBroken
	}
}

// last returns a command's handler, or nil if none was run.
func (j *job) last() *handler {
	if n := len(j.failures); n > 0 {
		return j.failures[n-1].handler
	}
	return j.handled[len(j.handled)-1]
}

func (j *job) permanent() bool {
	for _, f := range j.failures {
		if exceptions.IsPermanent(f.err) {
			return true
		}
	}
	return false
}

// logFailures writes a line for each handler that failed.
func (q *queue) logFailures(j *job, level slog.Level, what string, attrs ...any) {
	if !q.log.Enabled(&j.ctx, level) {
		return
	}
	for _, f := range j.failures {
		// Sprint survives an error whose Error method panics.
		q.logger(j, f.handler).Log(&j.ctx, level, what, append(attrs, "error", clip(fmt.Sprint(f.err)))...)
	}
}

func (q *queue) logger(j *job, h *handler) *slog.Logger {
	log := q.log.With("message", j.delivery.Name, "id", j.delivery.ID, "key", j.delivery.Key(), "attempt", j.ctx.Attempt)
	if h != nil {
		log = log.With("handler", h.Name)
	}
	return log
}

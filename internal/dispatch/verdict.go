package dispatch

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
)

// maxErrorText bounds an error's text in a header or a log line.
const maxErrorText = 4 << 10

// Outcome is what became of an attempt.
type Outcome string

// The outcomes.
const (
	Handled  Outcome = "handled"
	Failed   Outcome = "failed" // and is not tried again or parked, like a command
	Retried  Outcome = "retried"
	PutOff   Outcome = "later" // by listener.Later
	Parked   Outcome = "parked"
	Skipped  Outcome = "skipped"  // as too old, expired or not asked for
	Returned Outcome = "returned" // to its queue, by a shutdown, by an inbox that has to wait, or with a batch that took too long
)

// Verdict says what is to become of a delivery. It holds for any delivery of the same message.
type Verdict struct {
	Outcome Outcome
	// Past is for the next attempt, where the message cannot carry it: one that is
	// Returned, or Retried in place.
	Past Past
	// Wait is above zero for a retry in place, and is the time until then.
	Wait time.Duration
	// NotBefore, if set, is when a message that waits in place may run, whatever happens meanwhile.
	NotBefore time.Time
	// Unknown says that no handler takes the message, though a newer instance may have one.
	Unknown bool

	move *move
}

// move is the queue to which a message goes, and the headers that it gains.
type move struct {
	queue, errorQueue string
	headers           bus.Headers
}

// Settles reports whether the message is to leave its queue.
func (v *Verdict) Settles() bool { return v.Outcome != Returned && v.Wait == 0 }

// Moves reports whether it goes to another.
func (v *Verdict) Moves() bool { return v.move != nil }

// Settle carries out a verdict that Settles.
func (v *Verdict) Settle(d *bus.Delivery) {
	if m := v.move; m == nil {
		d.Ack()
	} else if d.Move(m.queue, m.headers) != nil {
		// Its own headers fill the frame. It is parked as it came, and the log has the cause.
		_ = d.Move(m.errorQueue, nil)
	}
}

// Resend carries out a verdict that Moves, for a message that has been acknowledged already.
func (v *Verdict) Resend(ctx context.Context, b bus.Bus, m *bus.Message) error {
	copied, err := m.Forward(v.move.queue, v.move.headers)
	if err != nil {
		return err
	}
	return b.Publish(ctx, copied)
}

// conclude takes a nil g for a queue that has none.
func (p *Pipeline) conclude(j *Job, g Governor) {
	if j.release != nil {
		defer j.release()
	}
	unknown := j.open && len(j.handled)+len(j.failures) == 0 && !j.isPutOff()
	if unknown {
		j.fail(nil, p.whyUnhandled(j))
	}
	verdict := p.decide(j, g)
	if g != nil && verdict.Outcome == Handled && (j.called || !j.repeated) {
		g.Succeeded()
	}
	verdict.Unknown = unknown
	j.Verdict = verdict
	for _, o := range p.config.Observers {
		o.End(&j.ctx, verdict.Outcome, j.err())
	}
}

// decide is the one place that says what becomes of a delivery.
func (p *Pipeline) decide(j *Job, g Governor) Verdict {
	q := p.route
	switch failed := len(j.failures) > 0; {
	case j.skipped:
		return Verdict{Outcome: Skipped}
	case failed && p.config.Handling.Err() != nil:
		// The shutdown cut it short. Unsettled, it goes back with its attempts intact.
		return Verdict{Outcome: Returned, Past: j.nextPast(j.Past.Failed)}
	case failed && j.postponed:
		return Verdict{Outcome: Returned, Wait: postponeFor, Past: j.nextPast(j.Past.Failed)}
	case failed && j.inLateBatch:
		// Any of the batch may be the slow one, so none has used an attempt.
		p.logFailures(j, slog.LevelWarn, "a batch has outlasted the ack timeout; its messages are tried again in smaller ones")
		return Verdict{Outcome: Returned, Wait: time.Millisecond, Past: j.nextPast(j.Past.Failed)}
	case j.isAnswered():
		// Reply first. After a crash between the two, the command runs again;
		// in the other order its caller would never hear.
		heard, mayBeTask := p.answer(j), !j.isCommand
		switch {
		case len(j.failures) == 0:
			return Verdict{Outcome: Handled}
		case !q.NoAck && (j.Lethal != nil || mayBeTask || !heard && j.isStored()):
			return p.park(j)
		}
		return Verdict{Outcome: Failed}
	case !failed && j.isPutOff():
		if p.log.Enabled(&j.ctx, slog.LevelDebug) {
			p.logger(j.scope, nil).DebugContext(&j.ctx, "message is put off", "until", j.notBefore)
		}
		return p.comeBack(j, PutOff, p.RoundFor(j.later, false))
	case !failed:
		return Verdict{Outcome: Handled}
	case q.NoAck:
		p.logFailures(j, slog.LevelError, `message failed and is dropped, as ack:"false" asks`)
		return Verdict{Outcome: Failed}
	case j.isCommand || j.Lethal != nil || slices.ContainsFunc(j.failures, failure.isPermanent):
		return p.park(j)
	}
	return p.afterFailure(j, g)
}

// afterFailure decides on a message whose failure may pass.
func (p *Pipeline) afterFailure(j *Job, g Governor) Verdict {
	q, outage, opens := p.route, NoOutage, false
	if g != nil && j.last() != nil {
		outage, opens = g.Failed(j)
	}
	switch wasLast := j.ctx.Attempt > len(q.Retry); {
	case outage == KnownOutage:
		p.logFailures(j, slog.LevelWarn, "message failed while the breaker is open, so it uses no attempt")
		return p.spare(j, 0)
	case outage == PossibleOutage && wasLast && len(q.Retry) > 0:
		p.logFailures(j, slog.LevelWarn, "message failed, but none has succeeded since it first did, so it keeps its last attempt")
		return p.spare(j, slices.Min(q.Retry))
	case wasLast:
		return p.park(j)
	case q.InPlace && opens && !q.Partitioned && !q.PerInstance():
		// The pause would give it to another instance, which would not know of its attempts.
		if delay := q.Retry[j.ctx.Attempt-1]; delay > q.Breaker.Pause {
			p.keepWaiting(j, delay)
		}
		return p.retry(j, p.Back())
	case q.InPlace:
		delay := q.Retry[j.ctx.Attempt-1]
		p.logFailures(j, slog.LevelWarn, "message failed; it is held until it is tried again", "delay", delay)
		return Verdict{Outcome: Retried, Wait: max(delay, j.later), NotBefore: j.notBefore, Past: j.nextPast(j.ctx.Attempt)}
	}
	return p.retry(j, q.RetryQueue(q.Retry[j.ctx.Attempt-1]))
}

func (f failure) isPermanent() bool { return exceptions.IsPermanent(f.err) }

// retry sends the message to the queue in which it waits for its next attempt.
func (p *Pipeline) retry(j *Job, queue string) Verdict {
	delay := p.route.Retry[j.ctx.Attempt-1]
	m, err := p.moveOn(queue, j, j.ctx.Attempt)
	if err != nil {
		return p.park(j) // with no room to count attempts, it would go round for ever
	}
	p.logFailures(j, slog.LevelWarn, "message failed and will be tried again", "delay", delay)
	return Verdict{Outcome: Retried, move: m}
}

// moveOn is moveTo for a message that is to run again, having failed so often. It fails if the headers do not fit.
func (p *Pipeline) moveOn(queue string, j *Job, failed int) (*move, error) {
	m := p.moveTo(queue, j)
	m.headers[bus.HeaderAttempts], m.headers[bus.HeaderError], m.headers[bus.HeaderParkedAt] = int64(failed), nil, nil
	if j.revived {
		m.headers[bus.HeaderRevived] = true
	}
	if j.Past.FailingSince != 0 {
		m.headers[bus.HeaderFailingSince] = j.Past.FailingSince
	}
	if j.isPutOff() {
		m.headers[bus.HeaderNotBefore], m.headers[bus.HeaderPutOffAt] = j.notBefore.UnixNano(), p.clock.Now().UnixNano()
	}
	_, err := j.Delivery.Forward(m.queue, m.headers)
	return m, err
}

// park sends the message to the error queue, where it stays until someone acts.
func (p *Pipeline) park(j *Job) Verdict {
	m := p.moveTo(p.route.ErrorQueue(), j)
	p.logFailures(j, slog.LevelError, "message failed and is parked", "in", m.queue)
	causes := make([]string, len(j.failures))
	for i, f := range j.failures {
		if causes[i] = fmt.Sprint(f.err); f.handler != nil {
			causes[i] = f.handler.Name + ": " + causes[i]
		}
	}
	m.headers[bus.HeaderError] = clip(strings.Join(causes, "; "))
	m.headers[bus.HeaderParkedAt] = time.Now().UnixNano()
	return Verdict{Outcome: Parked, move: m}
}

// moveTo adds the headers that the next attempt needs to know about this one.
func (p *Pipeline) moveTo(queue string, j *Job) *move {
	headers := bus.Headers{
		bus.HeaderQueue: p.route.Name, bus.HeaderAttempts: int64(j.ctx.Attempt),
		bus.HeaderHandled: nil, bus.HeaderNotBefore: nil, bus.HeaderPutOffAt: nil, bus.HeaderFailingSince: nil,
	}
	if j.ctx.Replayed {
		headers[bus.HeaderReplayed] = true
	}
	if handled := j.succeeded(); len(handled) > 0 {
		headers[bus.HeaderHandled] = strings.Join(handled, ",")
	}
	return &move{queue, p.route.ErrorQueue(), headers}
}

func clip(text string) string {
	if len(text) > maxErrorText {
		text = text[:maxErrorText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

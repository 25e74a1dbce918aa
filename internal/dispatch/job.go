package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// Job is one attempt at one delivery. Only Delivery and Waiter have to be set.
type Job struct {
	Delivery *bus.Delivery
	// Past adds to what the message's headers say of earlier attempts.
	Past Past
	// Replayed says that the message comes from history, whatever Delivery says.
	Replayed bool
	// Skip, if set, reports whether to pass over an event, given whether any handler subscribes to it.
	Skip func(m *bus.Message, subscribed bool) bool
	// Lethal, if set, says why the message is to be parked without being run.
	Lethal error
	// Local is set for a command that did not pass the broker.
	Local *Local
	// Waiter serves the inbox.
	Waiter *Waiter

	// Verdict is set once the attempt is over.
	Verdict Verdict

	*scope
	identity
	release     context.CancelFunc // set if ctx has a deadline
	reading     codec.Reading      // of the last handler to decode it
	isCommand   bool
	revived     bool // an operator has sent it back from the error queue
	open        bool // handlers may run
	skipped     bool
	inLateBatch bool // the ack timeout has ended its attempt, which it shared with others
	// later is the longest wait that a handler has asked for. It ends at notBefore, which is zero if none has.
	later     time.Duration
	notBefore time.Time
	chain     chainState
	handled   []*handler
	failures  []failure
}

// scope is the part of a job that the user's code can reach, and so may keep. The rest is used again.
type scope struct {
	ctx delivery.Context
	// instances are the listeners that were made for this message.
	instances   map[*routes.Listener]reflect.Value
	result      []byte // a command's, encoded
	stopReason  string
	waiter      *Waiter
	redelivered bool
	postponed   bool // by the inbox
	// called says that a handler has run, and repeated that the inbox has answered for one.
	called, repeated bool
}

// Reset makes j a zero Job, but for the room that it has.
func (j *Job) Reset() { *j = Job{handled: j.handled[:0]} }

// Past is what earlier attempts at a message have come to.
type Past struct {
	Failed  int      // attempts
	Handled []string // the handlers that need not run again
	// FailingSince is when the first attempt that failed began, in Unix nanoseconds. Only a breaker sets it.
	FailingSince int64
	PutOff       bool // the last one ended so
}

// Local is where a command from a handler of the same host is answered.
type Local struct {
	Depth int // counts the calls above it that did not pass the broker
	Reply chan<- bus.Message
}

type failure struct {
	handler *handler // nil if none was run
	err     error
}

// chainState says whether a job's next step may run.
type chainState uint8

const (
	chainRuns chainState = iota
	chainStopped
	chainBroken
)

// begin prepares j, and decides whether any handler may run.
func (p *Pipeline) begin(ctx context.Context, j *Job) {
	d := j.Delivery
	j.identity, j.scope = p.identify(&d.Message), &scope{waiter: j.Waiter, redelivered: d.Redelivered}
	j.isCommand = p.isCommand(j)
	j.ctx = delivery.Context{Context: ctx, Message: j.message, Queue: p.route.Name, Host: p.config.Handling, Clock: p.clock, Replayed: d.Replayed || j.Replayed}
	if j.Local != nil {
		j.ctx.Depth = j.Local.Depth
	}
	p.readPast(j)
	j.ctx.Attempt = j.Past.Failed + 1
	for _, o := range p.config.Observers {
		j.ctx.Context = o.Begin(j.ctx.Context, p.route.Base, j.observed(), j.ctx.Attempt)
	}
	switch j.skipped = p.skip(j); {
	case j.skipped:
	case j.Lethal != nil:
		j.fail(nil, j.Lethal)
	default:
		if j.open = true; j.unclear != nil {
			j.fail(nil, exceptions.Permanent(j.unclear)) // its raw handlers still run
		}
	}
}

// isCommand takes a message that no handler knows for a command only if it cannot be a task.
func (p *Pipeline) isCommand(j *Job) bool {
	if len(j.candidates) > 0 {
		return j.candidates[0].Kind == contract.Command
	}
	hasDeadline := j.Delivery.Headers[bus.HeaderDeadline] != nil
	return p.route.Carries == contract.Command || p.route.Carries == contract.Task && (hasDeadline || j.isStored())
}

// isAnswered reports whether a caller waits for the reply.
func (j *Job) isAnswered() bool { return (j.isCommand || j.mayBeCommand) && j.Delivery.ReplyTo != "" }

// isOwn reports whether m comes back from this queue's own side queues. Only then are nijn's headers on it believed.
func (p *Pipeline) isOwn(m *bus.Message) bool {
	if m.Exchange != "" {
		return false
	}
	from, _ := m.Headers.Text(bus.HeaderQueue)
	return from == p.route.Name
}

func (p *Pipeline) readPast(j *Job) {
	d := j.Delivery
	if !p.isOwn(&d.Message) {
		return
	}
	j.ctx.Replayed = j.ctx.Replayed || d.Headers[bus.HeaderReplayed] == true
	if names, _ := d.Headers.Text(bus.HeaderHandled); names != "" && j.Past.Handled == nil {
		j.Past.Handled = strings.Split(names, ",")
	}
	// One that was parked starts its attempts afresh.
	_, parked := d.Headers[bus.HeaderParkedAt]
	if j.revived = parked || d.Headers[bus.HeaderRevived] == true; !parked {
		failed, _ := d.Headers.Int(bus.HeaderAttempts)
		j.Past.Failed = max(j.Past.Failed, int(min(failed, int64(len(p.route.Retry)))))
		j.Past.PutOff = j.Past.PutOff || d.Headers[bus.HeaderNotBefore] != nil
		if since, ok := d.Headers.Int(bus.HeaderFailingSince); ok {
			j.Past.FailingSince = since
		}
	}
}

// isDue reports whether it is h's turn to run. A step that is stopped counts as handled, so that no retry runs it.
func (j *Job) isDue(h *handler) bool {
	if !j.open || j.postponed || !j.takes.handler(h) || slices.Contains(j.Past.Handled, h.Name) {
		return false
	}
	if h.Step > 0 && j.chain == chainStopped {
		j.handled = append(j.handled, h)
	}
	return h.Step == 0 || j.chain == chainRuns
}

func (j *Job) succeed(h *handler, stopped bool) {
	j.handled = append(j.handled, h)
	if stopped && h.Step > 0 {
		j.chain = chainStopped
	}
}

func (j *Job) fail(h *handler, err error) {
	j.failures = append(j.failures, failure{h, err})
	if h != nil && h.Step > 0 && !h.Continue {
		j.chain = chainBroken
	}
}

// succeeded names the handlers that need not run again.
func (j *Job) succeeded() []string {
	names := slices.Clone(j.Past.Handled)
	for _, h := range j.handled {
		names = append(names, h.Name)
	}
	return names
}

// nextPast is the Past of the next attempt, if so many have failed by then.
func (j *Job) nextPast(failed int) Past {
	past := j.Past
	past.Failed, past.Handled, past.PutOff = failed, j.succeeded(), j.isPutOff()
	return past
}

// err is all that went wrong in the attempt, or nil.
func (j *Job) err() error {
	if len(j.failures) == 1 {
		return j.failures[0].err
	}
	errs := make([]error, len(j.failures))
	for i, f := range j.failures {
		errs[i] = f.err
	}
	return errors.Join(errs...)
}

// logFailures writes a line for each handler that failed.
func (p *Pipeline) logFailures(j *Job, level slog.Level, what string, attrs ...any) {
	if !p.log.Enabled(&j.ctx, level) {
		return
	}
	for _, f := range j.failures {
		// Sprint survives an error whose Error method panics.
		p.logger(j.scope, f.handler).Log(&j.ctx, level, what, append(attrs, "error", clip(fmt.Sprint(f.err)))...)
	}
}

func (p *Pipeline) logger(s *scope, h *handler) *slog.Logger {
	m := s.ctx.Message
	log := p.log.With("message", m.Name, "id", m.ID, "key", m.Key(), "attempt", s.ctx.Attempt)
	if h != nil {
		log = log.With("handler", h.Name)
	}
	return log
}

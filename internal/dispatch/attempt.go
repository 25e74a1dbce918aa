package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/exceptions"
)

var errGoexit = errors.New("the handler ended its goroutine, as runtime.Goexit and t.Fatal do")

// Attempt takes one batch of jobs after another to their verdicts.
//
// A handler may end the goroutine that it runs on. So an Attempt keeps its place
// in itself, and not on the stack, and another goroutine can [Attempt.Resume] it.
type Attempt struct {
	// Governor is nil on a queue with no rate or breaker.
	Governor Governor

	pipeline *Pipeline
	ctx      context.Context
	jobs     []*Job

	handlers    []*handler // those whose turn has not come
	handler     *handler   // the one whose turn it is
	due         []*Job     // its jobs
	groups      [][]*Job   // parts of due that it has yet to be called for, the next one last
	group       []*Job     // the part that it is being called for
	failedInRow int        // of its jobs, each on its own

	running atomic.Pointer[handler]
}

// NewAttempt returns an Attempt for one goroutine at a time.
func (p *Pipeline) NewAttempt() *Attempt { return &Attempt{pipeline: p} }

// Run gives each job its verdict. ctx is the parent of the handlers' contexts.
// If it ends with a [*bus.AckTimeoutError], the attempt has failed.
func (a *Attempt) Run(ctx context.Context, jobs []*Job) {
	a.ctx, a.jobs = ctx, jobs
	for _, j := range jobs {
		a.pipeline.begin(ctx, j)
	}
	if a.Governor != nil {
		a.announce()
	}
	if a.handlers = a.pipeline.handlers; len(jobs) == 1 {
		a.handlers = jobs[0].candidates
	}
	a.goOn()
}

// Resume completes a Run whose goroutine was ended.
func (a *Attempt) Resume() {
	if a.running.Swap(nil) != nil {
		a.record(false, errGoexit)
		a.goOn()
		return
	}
	// It was not a handler, so nothing is known.
	for _, j := range a.jobs {
		if j.Verdict.Outcome == "" {
			j.Verdict.Outcome = Returned
		}
	}
}

// Running names the handler that is at work, or is empty. Any goroutine may call it.
func (a *Attempt) Running() string {
	if h := a.running.Load(); h != nil {
		return h.Name
	}
	return ""
}

func (a *Attempt) goOn() {
	for len(a.groups) > 0 || len(a.handlers) > 0 {
		if last := len(a.groups) - 1; last >= 0 {
			a.group, a.groups = a.groups[last], a.groups[:last]
			a.callGroup()
		} else {
			a.nextHandler()
		}
	}
	late := len(a.jobs) > 1 && a.ackTimeout() != nil
	for _, j := range a.jobs {
		j.inLateBatch = late
		a.pipeline.conclude(j, a.Governor)
	}
	clear(a.due)
	a.group = nil
}

// nextHandler makes one group of the jobs for a method that takes a slice, and otherwise one of each.
func (a *Attempt) nextHandler() {
	h := a.handlers[0]
	a.handler, a.handlers, a.due, a.failedInRow = h, a.handlers[1:], a.due[:0], 0
	for _, j := range a.jobs {
		if (len(a.jobs) == 1 || slices.Contains(j.candidates, h)) && j.isDue(h) {
			a.due = append(a.due, j)
		}
	}
	if h.TakesSlice && len(a.due) > 0 {
		a.groups = append(a.groups, a.due)
		return
	}
	for i := len(a.due); i > 0; i-- {
		a.groups = append(a.groups, a.due[i-1:i])
	}
}

func (a *Attempt) callGroup() {
	if a.ctx.Err() != nil {
		for _, j := range a.group {
			if j.open = false; len(j.failures) == 0 {
				j.fail(a.handler, context.Cause(a.ctx))
			}
		}
		return
	}
	if a.breaksOff() {
		for _, j := range a.group {
			a.pipeline.putOff(j, a.handler, 0)
		}
		return
	}
	a.running.Store(a.handler)
	stopped, err := a.invoke()
	a.running.Store(nil)
	a.record(stopped, err)
}

// ackTimeout is nil unless that has ended the attempt.
func (a *Attempt) ackTimeout() error {
	if a.ctx.Err() != nil && errors.As(context.Cause(a.ctx), new(*bus.AckTimeoutError)) {
		return context.Cause(a.ctx)
	}
	return nil
}

// record notes how a call went. If one for several jobs has failed, each half
// is tried, so that in the end only those that fail on their own count as failed.
func (a *Attempt) record(stopped bool, err error) {
	cut := a.ctx.Err() != nil
	if late := a.ackTimeout(); late != nil {
		err = late
	}
	if err == nil {
		a.failedInRow = 0
		for _, j := range a.group {
			j.succeed(a.handler, stopped)
		}
		return
	}
	_, _, onlyLater := asLater(err)
	if half := len(a.group) / 2; half > 0 && !cut && !onlyLater {
		a.groups = append(a.groups, a.group[half:], a.group[:half])
		return
	}
	if !onlyLater && !exceptions.IsPermanent(err) {
		a.failedInRow++
	}
	for _, j := range a.group {
		a.pipeline.failOrPutOff(j, a.handler, err)
	}
}

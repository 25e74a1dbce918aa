package service

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// ErrOnPurpose is what a failing job returns.
var ErrOnPurpose = errors.New("failing on purpose")

// Job is a message that tells its handler what to do.
type Job struct {
	publisher.DomainEvent `topic:"combination.job"`

	ID   int32 // from 1, in the order of publishing
	Key  string
	Work time.Duration
	// Gate, if set, keeps the handler waiting until [OpenGate] is called for it.
	Gate int
	// Stubborn makes it wait on when its context ends.
	Stubborn bool
	// Fails is how many attempts fail.
	Fails int
	// Kills ends the process.
	Kills bool
	// Needs, if set, makes it fail until that gate is open.
	Needs int
	// Ripe is the time until which the handler puts it off, each time for [PutOffFor].
	Ripe time.Time
	// Hangs has it sent as a [Hanging].
	Hangs bool
	// Remind, if set, is when its [Reminder] is due. Cancels is a job whose reminder it
	// cancels. Both are for the [Inbox] listener.
	Remind  time.Time
	Cancels int32
	Padding string
}

// PutOffFor is longer than the first retry's delay, and shorter than the second's.
const PutOffFor = 80 * time.Millisecond

// Hanging is a job whose handler waits until its timeout ends the attempt.
type Hanging struct {
	publisher.DomainEvent `topic:"combination.hanging"`

	ID  int32
	Key string
}

var errUnripe = errors.New("not yet")

// worker is what all the handlers have in common.
type worker struct {
	config  Config
	journal *Journal
}

// run is one call of a handler. Its jobs succeed or fail together.
func (w *worker) run(ctx context.Context, step int32, jobs ...Job) error {
	return w.runAfter(ctx, func() error { return nil }, step, jobs...)
}

// runAfter is a run that does something first, before any job can wait, fail or kill.
func (w *worker) runAfter(ctx context.Context, first func() error, step int32, jobs ...Job) error {
	deliveries := listener.Deliveries(ctx)
	record := func(e Event) {
		records := make([]Record, len(jobs))
		for i, j := range jobs {
			records[i] = Record{Event: e, Process: w.config.Process, Job: j.ID, Step: step, Attempt: int32(deliveries[i].Attempt)}
		}
		w.journal.Write(records...)
	}
	record(Began)
	if err := first(); err != nil {
		record(Cancelled)
		return err
	}
	for i, j := range jobs {
		if err := w.obey(ctx, j, deliveries[i].Attempt); errors.Is(err, ErrOnPurpose) {
			record(Failed)
			return err
		} else if errors.Is(err, errUnripe) {
			record(PutOff)
			return putOff()
		} else if err != nil {
			record(Cancelled)
			return err
		}
	}
	record(Succeeded)
	return nil
}

func (w *worker) obey(ctx context.Context, j Job, attempt int) error {
	if j.Stubborn {
		ctx = context.WithoutCancel(ctx)
	}
	if err := awaitGate(ctx, w.config.Dir, j.Gate); err != nil {
		return err
	}
	time.Sleep(j.Work)
	if j.Kills {
		w.journal.Write(Record{Event: Killing, Process: w.config.Process, Job: j.ID})
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
		select {}
	}
	if attempt <= j.Fails || !isOpen(w.config.Dir, j.Needs) {
		return ErrOnPurpose
	}
	if time.Now().Before(j.Ripe) {
		return errUnripe
	}
	return nil
}

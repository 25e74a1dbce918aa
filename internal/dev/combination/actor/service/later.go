//go:build !released

package service

import (
	"context"
	"errors"
	"strconv"

	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// This file holds all that the released commit lacks. released.go stands in for it there.

func putOff() error { return listener.Later(PutOffFor) }

// SetPaused pauses or resumes the queue in this instance.
func (s *Service) SetPaused(paused bool) error {
	if paused {
		return s.Host.Pause(QueueName)
	}
	return s.Host.Resume(QueueName)
}

func reminderID(job int32) string { return "reminder/" + strconv.Itoa(int(job)) }

// keepDiary schedules and cancels as the job says, in the handler's transaction.
func keepDiary(ctx context.Context, p *publisher.Publisher, j Job) (inTime bool, err error) {
	if !j.Remind.IsZero() {
		err = p.With(publisher.At(j.Remind), publisher.ScheduleID(reminderID(j.ID))).Publish(ctx, Reminder{Job: j.ID})
	}
	if err != nil || j.Cancels == 0 {
		return false, err
	}
	return p.Cancel(ctx, reminderID(j.Cancels))
}

func (c Config) timeListeners() (list []listener.Definition) {
	if c.Ticks {
		list = append(list, listener.Of[ticker]())
	}
	if c.Timeouts {
		list = append(list, listener.Of[impatient]())
	}
	return list
}

type tick struct {
	publisher.DomainTask `queue:"ticks"`
}

type ticker struct {
	_ listener.Task[tick] `cron:"* * * * * *"`

	Worker *worker `inject:""`
}

func (t *ticker) Handle(ctx context.Context, _ tick) error {
	d := listener.Delivery(ctx)
	return writeTick(t.Worker.config.Dir, d.Time, d.MessageID)
}

// impatient shares the queue. Only its own timeout is short, so that a slow machine fails no other job.
type impatient struct {
	_ listener.Queue          `queue:"jobs" timeout:"1h"`
	_ listener.Topic[Hanging] `timeout:"50ms"`

	Worker *worker `inject:""`
}

func (i *impatient) Handle(ctx context.Context, h Hanging) error {
	r := Record{Event: Began, Process: i.Worker.config.Process, Job: h.ID, Step: 1, Attempt: int32(listener.Delivery(ctx).Attempt)}
	i.Worker.journal.Write(r)
	<-ctx.Done()
	if r.Event = Cancelled; errors.Is(ctx.Err(), context.DeadlineExceeded) {
		r.Event = Failed
	}
	i.Worker.journal.Write(r)
	return errors.Join(ErrOnPurpose, ctx.Err())
}

package service

import (
	"context"

	"github.com/nijn/nijn/host/outbox"
	"github.com/nijn/nijn/publisher"
)

// EffectsTable is the SQL for the table that the [Inbox] listener writes to.
// It has no unique key, so that a job that takes effect twice shows as two rows.
const EffectsTable = `CREATE TABLE effects (job integer NOT NULL, process integer NOT NULL)`

// FollowUp is what the [Inbox] listener publishes for each job.
type FollowUp struct {
	publisher.DomainEvent `topic:"combination.follow-up"`

	Job int32
	// InTime says that the job has cancelled a reminder in time.
	InTime bool
}

// Reminder is what a job schedules.
type Reminder struct {
	publisher.DomainEvent `topic:"combination.reminder"`

	Job int32
}

// takeEffect writes a job's row and its follow-up, in the handler's transaction.
func (w *worker) takeEffect(ctx context.Context, p *publisher.Publisher, j Job) error {
	if _, err := outbox.Tx(ctx).Exec(ctx, `INSERT INTO effects VALUES ($1, $2)`, j.ID, w.config.Process); err != nil {
		return err
	}
	inTime, err := keepDiary(ctx, p, j)
	if err != nil {
		return err
	}
	return p.With(outbox.Key(j.Key)).Publish(ctx, FollowUp{Job: j.ID, InTime: inTime})
}

package store

import (
	"context"
	"time"
)

// Schedule is the rows that wait for their time, in a table that no relay reads.
// It asks no clock: the caller says what time it is. Times are kept to the
// nanosecond, and lie after 1970 and before 2262. The zero time stands for none.
type Schedule interface {
	// MoveDue moves the rows that are due at now to the outbox, in the order of their times and then of
	// their writing. It passes over those that another transaction has changed, and waits for another MoveDue.
	// Of the limits it reads Fresh and Bytes.
	MoveDue(ctx context.Context, prefix string, now time.Time, limits Limits) (Moved, error)
	// NextDue returns the earliest time after the given one at which a row is due.
	NextDue(ctx context.Context, prefix string, after time.Time) (time.Time, error)
	// CountScheduled counts the rows, up to [MaxCount].
	CountScheduled(ctx context.Context, prefix string) (int64, error)
}

// Scheduled is a row that waits. Of its Row, the Key, Properties and Body are kept.
type Scheduled struct {
	Row
	Due  time.Time
	Name string // empty if it is never replaced or cancelled
}

// Moved is what a [Schedule.MoveDue] has done.
type Moved struct {
	Rows int
	// More says that it has reached a limit, so that more may be due.
	More bool
	// Next is the earliest time after its now at which a row is due.
	Next time.Time
}

// Jobs is how far each recurring job has come. No tick is written before its time.
type Jobs interface {
	// Jobs returns those that have been noted or have ticked.
	Jobs(ctx context.Context, prefix string) ([]Job, error)
	// NoteJob stores j, unless its rule is the one that is stored.
	NoteJob(ctx context.Context, prefix string, j Job) error
	// Tick stores j, whose Until is a tick, and appends the rows that task returns, in one transaction. It does not
	// call task if the job has had that tick or a later one, under whatever rule. task may use another connection of the pool.
	Tick(ctx context.Context, prefix string, j Job, task func(context.Context) ([]Row, error)) error
	// Rewind takes the job back to j.Until, as if it had had no later tick, and reports whether it has. It does
	// not if its last tick is no longer j.LastTick, or has come by the clock of a database server.
	Rewind(ctx context.Context, prefix string, j Job) (bool, error)
}

// Job is a task that recurs on a queue.
type Job struct {
	Queue, Task string
	// Rule says when it ticks, and Until how far the ticks of that rule have been dealt with.
	Rule  string
	Until time.Time
	// LastTick is the latest that it has had, under whatever rule. NoteJob and Tick do not read it.
	LastTick time.Time
}

package session

import (
	"context"

	"github.com/nijn/nijn/internal/store"
)

// ScanJobs is [store.Jobs.Jobs], given what runs the query.
func ScanJobs(query func(dest []any, each func()) error) (jobs []store.Job, err error) {
	var j store.Job
	var until, lastTick int64
	err = query([]any{&j.Queue, &j.Task, &j.Rule, &until, &lastTick}, func() {
		j.Until, j.LastTick = Time(until), Time(lastTick)
		jobs = append(jobs, j)
	})
	return jobs, err
}

// WriteJob runs a statement that takes the prefix and then the job's fields. It reports whether a row has changed.
func WriteJob(ctx context.Context, tx Tx, query, prefix string, j store.Job) (bool, error) {
	changed, err := tx.Exec(ctx, query, prefix, j.Queue, j.Task, j.Rule, Nanos(j.Until))
	return changed > 0, err
}

package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// Status is the state of the outbox, across all instances.
type Status struct {
	// Waiting counts the rows that are to be sent, up to 100,000. Delay is the age of the oldest.
	Waiting int64
	Delay   time.Duration
	// Failed counts the rows that the broker would not take. They, and the
	// later rows of their keys, are not among the waiting.
	Failed int64
}

// Status asks the database how far behind the relay is.
func (o *Outbox) Status(ctx context.Context) (Status, error) { return o.status(ctx) }

func (s *store) status(ctx context.Context) (status Status, err error) {
	var micros int64
	err = transact(ctx, s.db, func(tx transaction) error {
		return tx.query(ctx, `SELECT count(*), coalesce(extract(epoch FROM clock_timestamp() - min(created_at)) * 1e6, 0)::bigint,
			(SELECT count(*) FROM nijn_outbox WHERE prefix = $1 AND retry_at IS NOT NULL)
			FROM (SELECT created_at FROM nijn_outbox o WHERE prefix = $1 AND NOT EXISTS (
				SELECT FROM nijn_outbox f WHERE f.retry_at IS NOT NULL AND f.prefix = o.prefix AND f.key = o.key
				AND (f.id = o.id OR f.id < o.id AND o.key <> '')) ORDER BY id LIMIT 100000) waiting`,
			[]any{s.settings.Prefix}, []any{&status.Waiting, &micros, &status.Failed}, nil)
	})
	if err != nil {
		return Status{}, fmt.Errorf("outbox: read the backlog: %w", err)
	}
	status.Delay = time.Duration(micros) * time.Microsecond
	return status, nil
}

// Flush returns once no row is waiting. Tests call it before the test bus's Wait.
func (o *Outbox) Flush(ctx context.Context) error {
	for {
		status, err := o.status(ctx)
		if err != nil || status.Waiting == 0 {
			return err
		}
		wait.For(ctx, 5*time.Millisecond)
	}
}

package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/store"
)

// oldest is the greatest age among the rows selected, in nanoseconds.
const oldest = `CASE count(*) WHEN 0 THEN 0 ELSE greatest(extract(epoch FROM clock_timestamp() - min(created_at)) * 1e9, 1)::bigint END`

var (
	selectDelay   = `SELECT ` + oldest + ` FROM ` + eachLane + `, LATERAL (SELECT created_at ` + freshRows + ` LIMIT 1) head`
	selectBacklog = fmt.Sprintf(`SELECT * FROM
		(SELECT count(*), `+oldest+` FROM (SELECT created_at FROM %s,
			LATERAL (SELECT created_at, `+isBehind+` AS behind `+freshRows+`) o WHERE NOT behind LIMIT %d) fresh) waiting,
		(SELECT count(*), count(*) FILTER (WHERE retry_at <= now()) FROM nijn_outbox WHERE prefix = $1 AND retry_at IS NOT NULL) failed`,
		eachLane, store.MaxCount)
)

func (d *database) Delay(ctx context.Context, prefix string) (delay time.Duration, err error) {
	err = d.read(ctx, selectDelay, []any{prefix}, (*int64)(&delay))
	return delay, err
}

func (d *database) Backlog(ctx context.Context, prefix string) (b store.Backlog, err error) {
	err = d.read(ctx, selectBacklog, []any{prefix}, &b.Waiting, (*int64)(&b.Delay), &b.Failed, &b.Due)
	return b, err
}

func (d *database) Hasten(ctx context.Context, prefix string) error {
	_, err := d.exec(ctx, `UPDATE nijn_outbox SET retry_at = now() WHERE prefix = $1 AND retry_at > now()`, prefix)
	return err
}

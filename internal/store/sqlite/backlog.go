package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/store"
)

var (
	selectDelay   = `SELECT coalesce(max(?2 - min((SELECT created_at ` + freshRows + ` LIMIT 1)), 1), 0) FROM ` + eachLane
	selectBacklog = fmt.Sprintf(`SELECT * FROM
		(SELECT count(*), coalesce(?2 - min(created_at), 0) FROM (SELECT created_at FROM nijn_outbox o INDEXED BY nijn_outbox_fresh
			WHERE prefix = ?1 AND retry_at IS NULL AND NOT held AND NOT `+isBehind+` LIMIT %d)),
		(SELECT count(*), coalesce(sum(retry_at <= ?2), 0) FROM nijn_outbox INDEXED BY nijn_outbox_due WHERE prefix = ?1 AND retry_at IS NOT NULL)`,
		store.MaxCount)
)

func (d *database) Delay(ctx context.Context, prefix string) (delay time.Duration, err error) {
	err = d.read(ctx, selectDelay, []any{prefix, time.Now().UnixNano()}, &delay)
	return delay, err
}

func (d *database) Backlog(ctx context.Context, prefix string) (b store.Backlog, err error) {
	err = d.read(ctx, selectBacklog, []any{prefix, time.Now().UnixNano()}, &b.Waiting, &b.Delay, &b.Failed, &b.Due)
	return b, err
}

func (d *database) Hasten(ctx context.Context, prefix string) error {
	_, err := d.exec(ctx, `UPDATE nijn_outbox SET retry_at = ?2 WHERE prefix = ?1 AND retry_at > ?2`, prefix, time.Now().UnixNano())
	return err
}

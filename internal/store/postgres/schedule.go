package postgres

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

const (
	// firstAfter is the earliest time after $2.
	firstAfter = `coalesce((SELECT due FROM nijn_schedule WHERE prefix = $1 AND due > $2 ORDER BY due LIMIT 1), 0)`

	// lockMoves lets one instance move rows at a time, which keeps them in order.
	lockMoves = `; SELECT pg_advisory_xact_lock('nijn_schedule'::regclass::oid::integer, %d)`
	moveDue   = `WITH picked AS (
		SELECT ctid AS place, due, id, octet_length(properties) + octet_length(body) AS size FROM nijn_schedule
		WHERE prefix = $1 AND due <= $2 ORDER BY due, id LIMIT $3 FOR UPDATE SKIP LOCKED
	), gone AS (
		DELETE FROM nijn_schedule WHERE ctid = ANY (ARRAY (
			SELECT place FROM (SELECT place, sum(size) OVER (ORDER BY due, id ROWS UNBOUNDED PRECEDING) - size AS before FROM picked) sized
			WHERE before < $4::bigint))
		RETURNING due, id, ` + rowColumns + `
	), added AS (
		INSERT INTO nijn_outbox (prefix, ` + rowColumns + `) SELECT $1, ` + rowColumns + ` FROM gone ORDER BY due, id
	) SELECT (SELECT count(*) FROM picked), (SELECT count(*) FROM gone), ` + firstAfter
)

func (d *database) MoveDue(ctx context.Context, prefix string, now time.Time, limits store.Limits) (m store.Moved, err error) {
	var picked int
	var next int64
	opening := lapsing + fmt.Sprintf(lockMoves, crc32.ChecksumIEEE([]byte(prefix))>>1)
	err = d.operateAfter(ctx, opening, func(ctx context.Context, tx session.Tx) error {
		return tx.Query(ctx, moveDue, []any{prefix, now.UnixNano(), limits.Fresh, limits.Bytes}, []any{&picked, &m.Rows, &next}, nil)
	})
	m.More, m.Next = picked == limits.Fresh || picked > m.Rows, session.Time(next)
	return m, err
}

func (d *database) NextDue(ctx context.Context, prefix string, after time.Time) (time.Time, error) {
	var next int64
	err := d.read(ctx, `SELECT `+firstAfter, []any{prefix, session.Nanos(after)}, &next)
	return session.Time(next), err
}

func (d *database) CountScheduled(ctx context.Context, prefix string) (n int64, err error) {
	err = d.read(ctx, `SELECT count(*) FROM (SELECT FROM nijn_schedule WHERE prefix = $1 LIMIT $2) waiting`, []any{prefix, store.MaxCount}, &n)
	return n, err
}

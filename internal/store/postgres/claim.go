package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// A claim is a transaction that has an advisory lock on each of its lanes. The
// server ends it when it has been idle for too long.

const (
	// laneLock is the first half of a lock's key, and the lane the second. The first release takes the same locks.
	laneLock = `hashtext('nijn_outbox'::regclass::oid || $1::text)`

	// These select from the lane l.lane, in an order that only its index has.
	inLane    = `FROM nijn_outbox o WHERE prefix = $1 AND o.lane = l.lane AND NOT held AND retry_at `
	freshRows = inLane + `IS NULL ORDER BY retry_at, id`
	dueRows   = inLane + `<= now() ORDER BY retry_at, id`
	// firstFailed selects the oldest failed row that has the key of the row o.
	// With BETWEEN in place of =, the order is one that the primary key cannot give.
	firstFailed = `SELECT f.id FROM nijn_outbox f WHERE f.prefix = o.prefix AND f.key BETWEEN o.key AND o.key AND f.retry_at IS NOT NULL
		ORDER BY f.key, f.id LIMIT 1`
	isBehind = `(o.key <> '' AND coalesce((` + firstFailed + `) < o.id, false))`
)

var (
	eachLane = fmt.Sprintf(`generate_series(0, %d) l (lane)`, store.Lanes-1)
	// The DELETE keeps rows from being sent, over and over, out of a database that can only be read.
	beginClaim = lapsing + `; DELETE FROM nijn_outbox WHERE false`

	// OFFSET 0 keeps the planner from trying a lock before it has sorted.
	lockLanes = `SELECT lane FROM (
		SELECT lane FROM (SELECT l.lane, (SELECT id ` + freshRows + ` LIMIT 1) AS head, (SELECT retry_at ` + dueRows + ` LIMIT 1) AS due
			FROM ` + eachLane + ` OFFSET 0) heads
		WHERE head IS NOT NULL OR due IS NOT NULL ORDER BY head, due OFFSET 0) busy
	WHERE pg_try_advisory_xact_lock(` + laneLock + `, lane) LIMIT $2`
)

const readLanes = `SELECT id, key, attempts, behind, CASE WHEN behind THEN '' ELSE properties END, CASE WHEN behind THEN '' ELSE body END FROM (
	SELECT *, sum(size) OVER (ORDER BY retry, id ROWS UNBOUNDED PRECEDING) - size AS before FROM (
		SELECT r.*, CASE WHEN behind THEN 0 ELSE octet_length(body) + octet_length(properties) END AS size
		FROM unnest($2::text::integer[]) l (lane), LATERAL (
			(SELECT id, key, attempts, properties, body, ` + isBehind + ` AS behind, false AS retry ` + freshRows + ` LIMIT $3)
			UNION ALL (SELECT id, key, attempts, properties, body, false, true ` + dueRows + ` LIMIT $4)
		) r OFFSET 0) due) sized
WHERE before < $5::bigint ORDER BY retry, id`

type claim struct {
	tx   session.Tx
	rows []store.Row
}

func (d *database) Claim(ctx context.Context, prefix string, limits store.Limits) (store.Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	tx, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	c := &claim{tx: tx}
	if err := c.read(ctx, prefix, limits); err != nil || len(c.rows) == 0 {
		_ = tx.Rollback() // it has changed nothing
		return nil, err
	}
	return c, nil
}

func (c *claim) read(ctx context.Context, prefix string, limits store.Limits) error {
	if _, err := c.tx.Exec(ctx, beginClaim); err != nil {
		return err
	}
	var lanes []string
	var lane int
	err := c.tx.Query(ctx, lockLanes, []any{prefix, limits.Lanes}, []any{&lane}, func() { lanes = append(lanes, strconv.Itoa(lane)) })
	if err != nil || len(lanes) == 0 {
		return err
	}
	var r store.Row
	args := []any{prefix, "{" + strings.Join(lanes, ",") + "}", limits.Fresh / len(lanes), limits.Retries / len(lanes), limits.Bytes}
	return c.tx.Query(ctx, readLanes, args, []any{&r.ID, &r.Key, &r.Attempts, &r.Behind, &r.Properties, &r.Body}, func() {
		c.rows, r.Body = append(c.rows, r), nil
	})
}

func (c *claim) Rows() []store.Row { return c.rows }

func (c *claim) Renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, store.ClaimLasts)
	defer cancel()
	_, err := c.tx.Exec(ctx, "SELECT")
	return err
}

const (
	whereListed = ` WHERE id = ANY (translate($1::text, '[]', '{}')::bigint[])`
	// The lock on the failed row makes its deletion wait, so that the trigger sees these rows held.
	holdRows = `UPDATE nijn_outbox o SET held = true` + whereListed + ` AND (` + firstFailed + ` FOR KEY SHARE) < o.id`
	// BETWEEN rules out a join that reads the whole table.
	failRows = `UPDATE nijn_outbox o SET attempts = attempts + 1, error = f.cause, retry_at = clock_timestamp() + f.wait / 1000 * interval '1 microsecond'
		FROM jsonb_to_recordset($1::text::jsonb) f (id bigint, wait bigint, cause text) WHERE o.id BETWEEN f.id AND f.id`
)

func (c *claim) Finish(ctx context.Context, o store.Outcome) error {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	begun := session.Begin(func(context.Context) (session.Tx, error) { return c.tx, nil })
	return begun.Transact(ctx, func(tx session.Tx) error {
		return session.Finish(ctx, tx, o, session.Statements{Delete: `DELETE FROM nijn_outbox` + whereListed, Fail: failRows, Hold: holdRows})
	})
}

// Reclaim is for the claims that the server does not count as idle: those of the
// first release, and those whose process froze while it was being sent their rows.
func (d *database) Reclaim(ctx context.Context, prefix string) error {
	_, err := d.endSessions(ctx, `l.objsubid = 2 AND l.classid = `+laneLock+`::oid`, prefix)
	return err
}

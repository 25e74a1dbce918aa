package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

// A claim is kept in memory. It writes nothing until it finishes, and never lapses.

const (
	// These select from the lane l.value. ?1 is the prefix, and ?2 the time.
	freshRows = `FROM nijn_outbox INDEXED BY nijn_outbox_fresh WHERE prefix = ?1 AND lane = l.value AND retry_at IS NULL AND NOT held ORDER BY id`
	dueRows   = `FROM nijn_outbox INDEXED BY nijn_outbox_due WHERE prefix = ?1 AND lane = l.value AND retry_at <= ?2 ORDER BY retry_at`
	isBehind  = `(o.key <> '' AND EXISTS (SELECT 1 FROM nijn_outbox f INDEXED BY nijn_outbox_failed
		WHERE f.prefix = o.prefix AND f.key = o.key AND f.id < o.id AND f.retry_at IS NOT NULL))`

	// listed selects the ids of up to ?4 rows in each of the lanes ?3.
	listed = `SELECT r.id FROM json_each(?3) l CROSS JOIN nijn_outbox r WHERE r.id IN (SELECT id %s LIMIT ?4)`
	// readRows gives them in the order of their ids with no sort, so that it can stop early without having read every body.
	readRows = `SELECT id, key, attempts, retry_at IS NULL AND ` + isBehind + `, properties, body FROM nijn_outbox o WHERE id IN (` + listed + `) ORDER BY id`
)

var (
	eachLane  = fmt.Sprintf(`(WITH RECURSIVE n (value) AS (SELECT 0 UNION ALL SELECT value + 1 FROM n LIMIT %d) SELECT value FROM n) l`, store.Lanes)
	busyLanes = `SELECT value FROM (SELECT value, (SELECT id ` + freshRows + ` LIMIT 1) AS head, (SELECT retry_at ` + dueRows + ` LIMIT 1) AS due FROM ` +
		eachLane + `) WHERE head IS NOT NULL OR due IS NOT NULL ORDER BY head IS NULL, head, due`
)

type lane struct {
	prefix string
	number int
}

type claim struct {
	*database
	prefix string
	lanes  []int
	rows   []store.Row
}

func (d *database) Claim(ctx context.Context, prefix string, limits store.Limits) (store.Claim, error) {
	c, now := &claim{database: d, prefix: prefix}, time.Now().UnixNano()
	err := c.takeLanes(ctx, now, limits.Lanes)
	if err == nil && len(c.lanes) > 0 {
		err = c.readRows(ctx, now, limits)
	}
	if err != nil || len(c.rows) == 0 {
		c.releaseLanes()
		return nil, err
	}
	return c, nil
}

func (c *claim) takeLanes(ctx context.Context, now int64, most int) error {
	rows, err := c.db.QueryContext(ctx, busyLanes, c.prefix, now)
	if err != nil {
		return err
	}
	defer rows.Close()
	l := lane{prefix: c.prefix}
	return session.Scan(rows, []any{&l.number}, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.lanes) < most && !c.claimed[l] {
			c.claimed[l], c.lanes = true, append(c.lanes, l.number)
		}
	})
}

func (c *claim) releaseLanes() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, number := range c.lanes {
		delete(c.claimed, lane{c.prefix, number})
	}
}

func (c *claim) readRows(ctx context.Context, now int64, limits store.Limits) error {
	lanes, _ := json.Marshal(c.lanes) // numbers always encode
	room := limits.Bytes
	read := func(from string, most int) error {
		rows, err := c.db.QueryContext(ctx, fmt.Sprintf(readRows, from), c.prefix, now, string(lanes), most/len(c.lanes))
		if err != nil {
			return err
		}
		defer rows.Close()
		for room > 0 && rows.Next() {
			var r store.Row
			if err := rows.Scan(&r.ID, &r.Key, &r.Attempts, &r.Behind, &r.Properties, &r.Body); err != nil {
				return err
			}
			if r.Behind {
				r.Properties, r.Body = "", nil
			}
			c.rows, room = append(c.rows, r), room-len(r.Properties)-len(r.Body)
		}
		return rows.Err()
	}
	if err := read(freshRows, limits.Fresh); err != nil {
		return err
	}
	return read(dueRows, limits.Retries)
}

func (c *claim) Rows() []store.Row { return c.rows }

func (c *claim) Renew(context.Context) error { return nil }

func (c *claim) Finish(ctx context.Context, o store.Outcome) error {
	defer c.releaseLanes()
	const whereListed = ` WHERE id IN (SELECT value FROM json_each(?))`
	return c.write(ctx, func(tx session.Tx) error {
		return session.Finish(ctx, tx, o, session.Statements{
			Delete: `DELETE FROM nijn_outbox` + whereListed,
			Hold:   `UPDATE nijn_outbox AS o SET held = 1` + whereListed + ` AND ` + isBehind,
			Fail: fmt.Sprintf(`UPDATE nijn_outbox SET attempts = attempts + 1, error = f.value ->> 'cause', retry_at = %d + (f.value ->> 'wait')
				FROM json_each(?) f WHERE nijn_outbox.id = f.value ->> 'id'`, time.Now().UnixNano()),
		})
	})
}

func (d *database) Reclaim(context.Context, string) error { return nil }

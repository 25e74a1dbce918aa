package outbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nijn/nijn/bus"
)

const (
	rowsPerPass  = 1000
	bytesPerPass = 8 << 20
)

// beginPass holds the planner to the indexes. Its statistics are mostly of an
// empty table, and with those it would read a whole backlog in every pass.
const beginPass = readCommitted + `; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off`

// isDue holds for a row o that has not just failed, and is not behind one of its key that has.
const isDue = `NOT EXISTS (SELECT FROM nijn_outbox f WHERE f.retry_at > now() AND f.prefix = o.prefix AND f.key = o.key
	AND (f.id = o.id OR f.id < o.id AND o.key <> ''))`

// claimLane locks the lane with the oldest due row that no other sender has.
// OFFSET 0 keeps the planner from trying the lock before it has sorted.
// BETWEEN, here and in readLane, keeps it from walking the primary key through all other lanes.
var claimLane = `SELECT lane FROM (
	SELECT l.lane FROM generate_series(0, ` + strconv.Itoa(lanes-1) + `) l (lane),
	LATERAL (SELECT id FROM nijn_outbox o WHERE prefix = $1 AND o.lane BETWEEN l.lane AND l.lane AND ` + isDue + `
		ORDER BY o.lane, id LIMIT 1) head
	ORDER BY head.id OFFSET 0) busy
WHERE pg_try_advisory_xact_lock(hashtext('nijn_outbox'::regclass::oid || $1), lane) LIMIT 1`

var readLane = `SELECT id, key, properties, body FROM (
	SELECT *, sum(octet_length(body)) OVER (ORDER BY id) - octet_length(body) AS before FROM (
		SELECT id, key, properties, body FROM nijn_outbox o WHERE prefix = $1 AND lane BETWEEN $2 AND $2 AND ` + isDue + `
		ORDER BY lane, id LIMIT ` + strconv.Itoa(rowsPerPass) + `) due) sized
WHERE before < ` + strconv.Itoa(bytesPerPass) + ` ORDER BY id`

type row struct {
	id      int64
	key     string
	message bus.Message
	task    bool
	sent    bool
	err     error // why it cannot be sent
}

// needsQueue reports whether it is a failure if no queue takes the row.
func (r *row) needsQueue() bool { return r.task || r.message.Exchange == "" }

func noRoute(m *bus.Message) error {
	if m.Exchange != "" {
		return fmt.Errorf("%w: none is bound to key %q on exchange %q; declare a binding", bus.ErrNoRoute, m.RoutingKey, m.Exchange)
	}
	return fmt.Errorf("%w: queue %q does not exist", bus.ErrNoRoute, m.RoutingKey)
}

// pass sends one lane's next rows, and reports whether it found any. The rows
// go only after their confirms, so a crash in between sends them twice.
func (s *store) pass(ctx context.Context) (found bool, err error) {
	// Waiting for the broker inside a transaction would keep connections from the user's pool.
	if err := s.bus.Health(); err != nil {
		return false, err
	}
	var outage error
	err = transact(ctx, s.db, func(tx transaction) error {
		var lane int64
		if _, err := tx.exec(ctx, beginPass); err != nil {
			return err
		}
		if err := tx.query(ctx, claimLane, []any{s.settings.Prefix}, []any{&lane}, func() { found = true }); err != nil || !found {
			return err
		}
		var rows []*row
		var next row
		var properties string
		var body []byte
		err := tx.query(ctx, readLane, []any{s.settings.Prefix, lane}, []any{&next.id, &next.key, &properties, &body}, func() {
			r := next
			r.message, r.task, r.err = decode(properties, body)
			rows, body = append(rows, &r), nil
		})
		if err != nil {
			return err
		}
		outage = s.deliver(ctx, rows)
		return s.record(ctx, tx, rows)
	})
	return found, errors.Join(outage, err)
}

// deliver sends the rows in waves. Within a wave, a key's rows have one
// address, and so one fate: none can be stored while an earlier one is not.
func (s *store) deliver(ctx context.Context, rows []*row) error {
	type address struct{ exchange, key string }
	failed := map[string]bool{}
	for len(rows) > 0 {
		var wave, later []*row
		addresses, deferred := map[string]address{}, map[string]bool{}
		for _, r := range rows {
			to := address{exchange: r.message.Exchange}
			if r.needsQueue() {
				to.key = r.message.RoutingKey
			}
			switch first, seen := addresses[r.key]; {
			case failed[r.key]:
				r.err = nil
			case r.key != "" && (deferred[r.key] || seen && (first != to || r.err != nil)):
				later, deferred[r.key] = append(later, r), true
			case r.err != nil:
				failed[r.key] = r.key != ""
			default:
				wave, addresses[r.key] = append(wave, r), to
			}
		}
		if err := s.publish(ctx, wave, failed); err != nil {
			return err
		}
		rows = later
	}
	return nil
}

// publish notes each row's fate. It fails only if the broker is out of reach.
func (s *store) publish(ctx context.Context, wave []*row, failed map[string]bool) error {
	var msgs []bus.Message
	var rows []*row
	for _, r := range wave {
		if !failed[r.key] {
			rows, msgs = append(rows, r), append(msgs, r.message)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	err := s.bus.Publish(ctx, msgs...)
	unrouted, onlyUnrouted := errors.AsType[*bus.UnroutedError](err)
	switch {
	case err == nil || onlyUnrouted:
		for _, r := range rows {
			r.sent = true
		}
		if onlyUnrouted {
			s.noteUnrouted(rows, unrouted.Indexes, failed)
		}
	case !errors.Is(err, bus.ErrRefused) && !errors.Is(err, bus.ErrLimit):
		return err
	case len(rows) == 1:
		rows[0].err, failed[rows[0].key] = err, rows[0].key != ""
	default:
		// The broker does not say which it refused, so the halves have to.
		if err := s.publish(ctx, rows[:len(rows)/2], failed); err != nil {
			return err
		}
		return s.publish(ctx, rows[len(rows)/2:], failed)
	}
	return nil
}

// noteUnrouted keeps what was meant for one queue. An event with no subscriber is done with, as it is for Publish.
func (s *store) noteUnrouted(rows []*row, indexes []int, failed map[string]bool) {
	for _, i := range indexes {
		r := rows[i]
		if m := &r.message; !r.needsQueue() {
			if _, logged := s.unheard.LoadOrStore(m.Name, true); !logged {
				s.log.Warn("no queue is bound to this event's topic; later ones of this name are not logged", "message", m.Name, "key", m.RoutingKey)
			}
			continue
		}
		if r.sent = false; !failed[r.key] {
			r.err, failed[r.key] = noRoute(&r.message), r.key != ""
		}
	}
}

// record removes the rows that were sent, and puts off those that failed: for a second, and then twice as long each time, up to about 4 minutes.
func (s *store) record(ctx context.Context, tx transaction, rows []*row) error {
	var sent []string
	for _, r := range rows {
		switch {
		case r.sent:
			sent = append(sent, strconv.FormatInt(r.id, 10))
		case r.err != nil:
			s.log.Error("a row cannot be sent; it is tried again, and only its key waits",
				"row", r.id, "key", r.key, "message", r.message.Name, "cause", r.err.Error())
			_, err := tx.exec(ctx, `UPDATE nijn_outbox SET attempts = attempts + 1, error = $2,
				retry_at = clock_timestamp() + (1 << least(attempts, 8)) * interval '1 second' WHERE id = $1`,
				r.id, strings.ReplaceAll(strings.ToValidUTF8(r.err.Error(), ""), "\x00", ""))
			if err != nil {
				return err
			}
		}
	}
	_, err := tx.exec(ctx, `DELETE FROM nijn_outbox WHERE id = ANY ($1::text::bigint[])`, "{"+strings.Join(sent, ",")+"}")
	return err
}

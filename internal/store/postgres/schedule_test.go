package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/store"
	"github.com/nijn/nijn/internal/store/session"
)

func TestTheScheduleReadsLittleOfWhatWaits(t *testing.T) {
	t.Parallel()
	d, ctx := onPool(t, server.NewDatabase(t)+"&pool_max_conns=1"), t.Context()
	hosttest.Must(t, errors.Join(d.Store.Migrate(ctx), d.Exec("ALTER TABLE nijn_schedule SET (autovacuum_enabled = false)"), d.Exec("VACUUM ANALYZE nijn_schedule")))
	// work returns how many rows and index entries a user's transaction and then a move have read.
	work := func() int {
		var before, after int
		const read = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'nijn_schedule%'`
		hosttest.Must(t, d.Store.(*database).begin.Transact(ctx, func(tx session.Tx) error {
			w := writer{tx}
			err := errors.Join(tx.Query(ctx, read, nil, []any{&before}, nil),
				w.Schedule(ctx, "", []store.Scheduled{{Name: "a", Due: time.Unix(0, 1)}, {Name: "b", Due: time.Unix(0, 1)}}))
			cancelled, cancelErr := w.Cancel(ctx, "", []string{"a", "none"})
			same := database{begin: func(context.Context) (session.Tx, error) { return uncommitted{tx}, nil }}
			moved, moveErr := same.MoveDue(ctx, "", time.Unix(0, 1), limits)
			hosttest.Equal(t, "cancelled and moved", []int{len(cancelled), moved.Rows}, []int{1, 1})
			return errors.Join(err, cancelErr, moveErr, tx.Query(ctx, read, nil, []any{&after}, nil))
		}))
		return after - before
	}
	for range 10 { // after which the connection keeps its plans for an empty table
		work()
	}
	hosttest.Must(t, d.Exec(`INSERT INTO nijn_schedule (prefix, due, name, lane, key, properties, body) SELECT '', 9 + n, n, 0, '', '{}', '' FROM generate_series(1, 5000) n`))
	if n := work(); n == 0 || n > 500 {
		t.Errorf("it read %d rows and index entries, with 5,000 waiting", n)
	}
}

func TestACancelWaitsForAnOpenTransactionAndFindsWhatThatLeaves(t *testing.T) {
	d, ctx := migrated(t), t.Context()
	row, name := []store.Scheduled{{Name: "a", Due: time.Unix(1, 0)}}, []string{"a"}
	for _, putBack := range [][]store.Scheduled{row, nil} {
		hosttest.Must(t, d.Store.Write(ctx, func(ctx context.Context, w store.Writer) error { return w.Schedule(ctx, "", row) }))
		tx, err := d.Store.Begin(ctx)
		hosttest.Must(t, err)
		_, err = tx.Cancel(ctx, "", name)
		hosttest.Must(t, errors.Join(err, tx.Schedule(ctx, "", putBack)))

		var cancelled []string
		ended := make(chan error)
		go func() {
			ended <- d.Store.Write(ctx, func(ctx context.Context, w store.Writer) (err error) {
				cancelled, err = w.Cancel(ctx, "", name)
				return err
			})
		}()
		hosttest.Eventually(t, "the cancel waits", func() (waits bool) {
			hosttest.Must(t, d.Store.(*database).read(ctx,
				`SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`, nil, &waits))
			return waits
		})
		hosttest.Must(t, errors.Join(tx.Commit(ctx), hosttest.Receive(t, ended)))
		hosttest.Equal(t, "cancelled rows", len(cancelled), len(putBack))
	}
}

// Were its process to freeze, the row that it has cancelled or replaced would otherwise never leave.
func TestTheStoresOwnWriteLapses(t *testing.T) {
	var limit string
	hosttest.Must(t, migrated(t).Store.Write(t.Context(), func(ctx context.Context, w store.Writer) error {
		return w.(writer).tx.Query(ctx, "SHOW idle_in_transaction_session_timeout", nil, []any{&limit}, nil)
	}))
	hosttest.Equal(t, "how long it may be idle", limit, store.ClaimLasts.String())
}

package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nijn/nijn/internal/dev/pgtest"
	"github.com/nijn/nijn/publisher"
)

func TestOutboxes(t *testing.T) {
	b, server := testBroker(t), pgtest.New(t)
	database, small := server.URL(), plan{rounds: 1, scale: 0.01, progress: io.Discard}
	t.Run("writers are timed with and without the outbox, also behind PgBouncer", func(t *testing.T) {
		results, err := small.runWriters(t.Context(), b, server)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range results {
			if len(r.plain.samples) != 1 || r.outbox.samples[0].messages != writerCommits/100 || len(r.outbox.samples[0].latencies) == 0 {
				t.Errorf("%s: %+v, want one sample of each, with latencies", r.name, r)
			}
		}
		if table := writersTable(results); !strings.Contains(table, "| PgBouncer, 128 keys |") {
			t.Errorf("writersTable =\n%s\nwant a row for PgBouncer", table)
		}
	})
	t.Run("events are timed beside failed rows", func(t *testing.T) {
		results, err := small.runFailedRows(t.Context(), b, database)
		if err != nil || len(results) != len(failureKinds) || len(results[0].latencies) == 0 {
			t.Errorf("runFailedRows = %+v, %v, want latencies for each kind", results, err)
		}
	})
	t.Run("each relays every message", func(t *testing.T) {
		results, err := plan{rounds: 1, scale: 0.025, progress: io.Discard}.runOutboxes(t.Context(), b, database)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range outboxes {
			if s := results[i].samples; len(s) != 1 || s[0].messages != c.backlog/40 || len(s[0].latencies) != singleCommits/40 {
				t.Errorf("%s: samples = %+v, want one of %d messages and %d latencies", c.name, s, c.backlog/40, singleCommits/40)
			}
		}
	})
	t.Run("schedulers", func(t *testing.T) { testSchedulers(t, b, database) })
	t.Run("a duplicate fails the run", func(t *testing.T) {
		twice := func(ctx context.Context, pool *pgxpool.Pool, url string, open *closers) (storeFunc, error) {
			store, err := startRelay(ctx, pool, url, open)
			return func(ctx context.Context, tx pgx.Tx, key int, orders []order, _ ...publisher.Option) error {
				return store(ctx, tx, key, append(orders, orders...))
			}, err
		}
		_, err := outboxContender{start: twice}.measure(t.Context(), b, database, 0)
		if err == nil || !strings.Contains(err.Error(), "handled") {
			t.Errorf("measure error = %v, want one about what was handled", err)
		}
	})
}

func TestOutboxTableJudgesByTheFastestPeer(t *testing.T) {
	got := outboxTable([]result{
		{"outbox", baseline, []sample{{messages: 5000, rate: 9000, latencies: []float64{2000, 3000, 41000}}}},
		{"outbox", "fast", []sample{{messages: 5000, rate: 6000, latencies: []float64{1000}}}},
		{"outbox", "slow", []sample{{messages: 50, rate: 900, latencies: []float64{1000}}}},
	})
	for _, want := range []string{"| nijn | 5,000 | 9,000 | 9,000–9,000 |  | 3.0 | 41.0 |", "| 1.50× |", "rates: missed", "5ms: met"} {
		if !strings.Contains(got, want) {
			t.Errorf("outboxTable =\n%s\nwant it to contain %q", got, want)
		}
	}
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/publisher"
)

const (
	failedRows      = 100_000 // at scale 1
	commitsOnFailed = 1000    // enough to last through several rounds of retries
)

// failureKinds give each row that cannot be sent its key.
var failureKinds = []struct {
	name string
	key  func(row int) int
}{
	{"no key", func(int) int { return noKey }},
	{"a key each", func(row int) int { return outboxKeys + row }},
	{fmt.Sprint(outboxKeys, " keys"), func(row int) int { return outboxKeys + row%outboxKeys }},
}

// runFailedRows commits many rows for a missing queue, and then times single events from their commit to the handler.
func (p plan) runFailedRows(ctx context.Context, b *broker, database string) (results []sample, err error) {
	rows := max(int(failedRows*p.scale), 1)
	for _, kind := range failureKinds {
		s := sample{messages: rows}
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+time.Duration(rows)*time.Millisecond)
		err := outboxes[0].try(ctx, b, database, func(t outboxTrial) error {
			err := pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) (err error) {
				for row, doomed := 0, newOrders(1); row < rows && err == nil; row++ {
					err = t.store(ctx, tx, kind.key(row), doomed, publisher.Queue("missing"))
				}
				return err
			})
			if err == nil {
				s.latencies, err = t.trickle(ctx, newOrders(max(int(commitsOnFailed*p.scale), 2)), 0)
			}
			return err
		})
		if cancel(); err != nil {
			return nil, fmt.Errorf("failed rows, %s: %w", kind.name, err)
		}
		results = append(results, s)
	}
	return results, nil
}

func failedRowsTable(results []sample) string {
	var out strings.Builder
	fmt.Fprintf(&out, "| Behind %s rows that fail | First event, ms | Later ones, p50 ms | Slowest, ms |\n|---|--:|--:|--:|\n", whole(float64(results[0].messages)))
	for i, s := range results {
		later := slices.Sorted(slices.Values(s.latencies[1:]))
		fmt.Fprintf(&out, "| %s | %s | %.1f | %s |\n", failureKinds[i].name, whole(s.latencies[0]/1000), later[len(later)/2]/1000, whole(slices.Max(later)/1000))
	}
	return out.String()
}

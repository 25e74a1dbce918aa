package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/internal/dev/pgtest"
)

const (
	writers       = 16
	writerCommits = 20_000 // in each round, at scale 1
	writersRatio  = 0.5
)

// writersResult is what the outbox costs the transactions that publish.
type writersResult struct {
	name, database string
	keys           int
	plain, outbox  result
}

func (p plan) runWriters(ctx context.Context, b *broker, server *pgtest.Server) ([]writersResult, error) {
	bouncer, err := server.StartBouncer(ctx)
	if err != nil {
		return nil, err
	}
	defer bouncer.Stop()
	direct, pooled := server.URL(), bouncer.To(server.URL())
	results := []writersResult{
		{name: "direct, no key", database: direct}, {name: fmt.Sprintf("direct, %d keys", outboxKeys), database: direct, keys: outboxKeys},
		{name: "PgBouncer, no key", database: pooled}, {name: fmt.Sprintf("PgBouncer, %d keys", outboxKeys), database: pooled, keys: outboxKeys},
	}
	for round := range p.rounds {
		for i := range results {
			r := &results[i]
			if err := outboxes[0].try(ctx, b, r.database, func(t outboxTrial) error { return r.measure(ctx, t, p.scale, round) }); err != nil {
				return nil, fmt.Errorf("writers, %s: %w", r.name, err)
			}
			fmt.Fprintf(p.progress, "round %d/%d  %-20s %7.0f and %7.0f tx/s\n", round+1, p.rounds, r.name, r.plain.samples[round].rate, r.outbox.samples[round].rate)
		}
	}
	return results, nil
}

// measure adds a sample to each side. They take turns at going first.
func (r *writersResult) measure(ctx context.Context, t outboxTrial, scale float64, round int) error {
	n := max(int(writerCommits*scale), 1)
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(n)*5*time.Millisecond)
	defer cancel()
	if _, err := t.pool.Exec(ctx, `CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, number bigint NOT NULL)`); err != nil {
		return err
	}
	orders := newOrders(n + max(int(singleCommits*scale), 1))
	if err := t.write(ctx, orders[:min(n, 20*writers)], nil); err != nil { // opens the connections
		return err
	}
	for turn := range 2 {
		side, publish := &r.plain, (func(pgx.Tx, order) error)(nil)
		if (round+turn)%2 == 1 {
			side, publish = &r.outbox, func(tx pgx.Tx, o order) error {
				if r.keys == 0 {
					return t.store(ctx, tx, noKey, []order{o})
				}
				return t.store(ctx, tx, int(o.ID)%r.keys, []order{o})
			}
		}
		began := startMeter()
		err := t.write(ctx, orders[:n], publish)
		if err == nil && publish != nil {
			err = t.awaitQueued(ctx, n) // the relay's work counts
		}
		if side.samples = append(side.samples, began.stop(n)); err != nil {
			return err
		}
	}
	var err error
	r.outbox.samples[round].latencies, err = t.trickle(ctx, orders, n)
	return err
}

// write commits a transaction for each order, which inserts a row and calls publish, if that is not nil.
func (t outboxTrial) write(ctx context.Context, orders []order, publish func(pgx.Tx, order) error) error {
	var next atomic.Int64
	var all errgroup.Group
	for range writers {
		all.Go(func() (err error) {
			for i := next.Add(1) - 1; i < int64(len(orders)) && err == nil; i = next.Add(1) - 1 {
				err = pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
					if _, err := tx.Exec(ctx, `INSERT INTO orders (number) VALUES ($1)`, i); err != nil || publish == nil {
						return err
					}
					return publish(tx, orders[i])
				})
			}
			return err
		})
	}
	return all.Wait()
}

func writersTable(results []writersResult) string {
	var out strings.Builder
	fmt.Fprintf(&out, "| %d writers | No outbox, tx/s | With it | Spread | Ratio | Idle commit to handler, p50 ms | p99 ms |\n|---|--:|--:|--:|--:|--:|--:|\n", writers)
	fast, prompt := true, true
	for _, r := range results {
		plain, s := summarize(r.plain), summarize(r.outbox)
		fast, prompt = fast && s.rate >= writersRatio*plain.rate, prompt && s.latency(50) < microseconds(medianTarget)
		fmt.Fprintf(&out, "| %s | %s | %s | %s–%s | %.2f | %.1f | %.1f |\n",
			r.name, whole(plain.rate), whole(s.rate), whole(s.slowest), whole(s.fastest), s.rate/plain.rate, s.latency(50)/1000, s.latency(99)/1000)
	}
	fmt.Fprintf(&out, "\nAt least %.1f of the rate in each row: %s. A median under %v: %s.\n", writersRatio, verdict(fast), medianTarget, verdict(prompt))
	return out.String()
}

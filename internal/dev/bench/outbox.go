package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/fx"

	"github.com/nijn/nijn/internal/dev/pgtest"
)

const (
	outboxKeys    = 128
	singleCommits = 120 // in each round, at scale 1
	pollSpread    = 10 * time.Millisecond
	relayRatio    = 2
	medianTarget  = 5 * time.Millisecond
)

func compareOutboxes(ctx context.Context, p plan, b *broker) error {
	server, err := pgtest.Start(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()
	results, err := p.runOutboxes(ctx, b, server.URL())
	if err != nil {
		return err
	}
	writers, err := p.runWriters(ctx, b, server)
	if err != nil {
		return err
	}
	failed, err := p.runFailedRows(ctx, b, server.URL())
	if err != nil {
		return err
	}
	_, err = fmt.Print(caption(p, b), "\n", outboxTable(results), "\n", writersTable(writers), "\n", failedRowsTable(failed))
	return err
}

// runOutboxes rotates the contenders as run does. A sample has the rate on a backlog, and the latencies of single commits.
func (p plan) runOutboxes(ctx context.Context, b *broker, database string) ([]result, error) {
	results := make([]result, len(outboxes))
	for round := range p.rounds {
		for turn := range outboxes {
			i := (round + turn) % len(outboxes)
			c := outboxes[i]
			s, err := c.measure(ctx, b, database, p.scale)
			if err != nil {
				return nil, fmt.Errorf("outbox, %s: %w", c.name, err)
			}
			fmt.Fprintf(p.progress, "round %d/%d  %-14s %7.0f msg/s\n", round+1, p.rounds, c.name, s.rate)
			results[i] = result{"outbox", c.name, append(results[i].samples, s)}
		}
	}
	return results, nil
}

// outboxTrial is one contender's turn, with its relay running.
type outboxTrial struct {
	broker *broker
	pool   *pgxpool.Pool
	store  storeFunc
}

func (c outboxContender) measure(ctx context.Context, b *broker, database string, scale float64) (s sample, err error) {
	backlog, commits := max(int(float64(c.backlog)*scale), 1), max(int(singleCommits*scale), 1)
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(backlog)*5*time.Millisecond)
	defer cancel()
	err = c.try(ctx, b, database, func(t outboxTrial) (err error) {
		orders := newOrders(backlog + commits)
		if s, err = t.drain(ctx, orders[:backlog]); err == nil {
			s.latencies, err = t.trickle(ctx, orders, backlog)
		}
		return err
	})
	return s, err
}

// try starts the contender on an empty database and queue, for as long as run takes.
func (c outboxContender) try(ctx context.Context, b *broker, database string, run func(outboxTrial) error) error {
	return onEmptyDatabase(ctx, b, database, func(pool *pgxpool.Pool, open *closers) error {
		store, err := c.start(ctx, pool, b.url, open)
		if err != nil {
			return err
		}
		return run(outboxTrial{b, pool, store})
	})
}

// onEmptyDatabase empties the queues too. After run it closes what that has opened.
func onEmptyDatabase(ctx context.Context, b *broker, database string, run func(*pgxpool.Pool, *closers) error) (err error) {
	config, err := pgxpool.ParseConfig(database)
	if err != nil {
		return err
	}
	config.MaxConns = manyForwarders + 4
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return err
	}
	var open closers
	open.onClose(func() error { pool.Close(); return nil })
	defer func() { err = errors.Join(err, open.Close()) }()

	// No turn inherits the dead rows of another.
	_, err = pool.Exec(ctx, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	if err = errors.Join(err, b.reset(ctx)); err != nil {
		return err
	}
	return run(pool, &open)
}

// commit stores orders in one transaction, and returns when it began to commit.
func (t outboxTrial) commit(ctx context.Context, orders []order) (began time.Time, err error) {
	byKey := map[int][]order{}
	for _, o := range orders {
		key := int(o.ID % outboxKeys)
		byKey[key] = append(byKey[key], o)
	}
	err = pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
		for key, ofKey := range byKey {
			for batch := range slices.Chunk(ofKey, 1000) {
				if err := t.store(ctx, tx, key, batch); err != nil {
					return err
				}
			}
		}
		began = time.Now()
		return nil
	})
	return began, err
}

// drain times a backlog, which one commit reveals, until the queue holds all of it.
func (t outboxTrial) drain(ctx context.Context, orders []order) (sample, error) {
	if _, err := t.commit(ctx, orders); err != nil {
		return sample{}, err
	}
	began := startMeter()
	err := t.awaitQueued(ctx, len(orders))
	return began.stop(len(orders)), err
}

func (t outboxTrial) awaitQueued(ctx context.Context, n int) error {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		q, err := t.broker.ch.QueueDeclarePassive(eventQueue, true, false, false, false, nil)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("%d of %d messages are in the queue: %w", q.Messages, n, err)
		}
		if q.Messages >= n {
			return nil
		}
	}
}

// trickle consumes the backlog, and then times each further order from its commit to the handler.
// All contenders get the same consumer, so that only the relay differs.
func (t outboxTrial) trickle(ctx context.Context, orders []order, backlog int) (latencies []float64, err error) {
	handled, arrivals := newTally(len(orders)), make(chan time.Time, len(orders))
	consumer := nijnClient{url: t.broker.url, modules: fx.Options()}
	err = consumer.Consume(1, func(o order) {
		handled.add(o)
		select {
		case arrivals <- time.Now():
		default: // only duplicates overflow, and the tally has them
		}
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, consumer.Close(), handled.check()); err == nil {
			err = t.broker.expect(ctx, eventQueue, 0)
		}
	}()
	for i := range orders {
		var began time.Time
		if i >= backlog {
			time.Sleep(rand.N(pollSpread)) // keeps the commits out of step with a relay that polls
			if began, err = t.commit(ctx, orders[i:i+1]); err != nil {
				return nil, err
			}
		}
		select {
		case at := <-arrivals:
			if i >= backlog {
				latencies = append(latencies, microseconds(at.Sub(began)))
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return latencies, nil
}

// outboxTable takes nijn's result first.
func outboxTable(results []result) string {
	var out strings.Builder
	out.WriteString("| Relay | Backlog | msg/s | Spread | nijn's rate | Commit to handler, p50 ms | p99 ms |\n|---|--:|--:|--:|--:|--:|--:|\n")
	own, best := summarize(results[0]), 0.0
	for i, r := range results {
		s, ratio := summarize(r), ""
		if i > 0 {
			best, ratio = max(best, s.rate), fmt.Sprintf("%.2f×", own.rate/s.rate)
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s–%s | %s | %.1f | %.1f |\n", r.contender, whole(float64(r.samples[0].messages)),
			whole(s.rate), whole(s.slowest), whole(s.fastest), ratio, s.latency(50)/1000, s.latency(99)/1000)
	}
	fmt.Fprintf(&out, "\nAt least %d× the best of the others' rates: %s. A median under %v: %s.\n",
		relayRatio, verdict(own.rate >= relayRatio*best), medianTarget, verdict(own.latency(50) < microseconds(medianTarget)))
	return out.String()
}

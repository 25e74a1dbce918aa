package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/internal/dev/pgtest"
)

// The sizes at scale 1.
const (
	burstSize   = 20_000
	steadySize  = 10_000
	waitingSize = 1_000_000
	costSize    = 1000
	// notice is how far ahead timed messages are stored. River looks for them every 5 s.
	notice = 15 * time.Second

	steadyGap = time.Millisecond
)

// scheduleResult is all that one contender measured. Latencies of burst and steady are lateness.
type scheduleResult struct {
	contender     string
	burst, steady result
	alone, beside costs // with none waiting, and with many
	waiting       int
	hurried       bool // some timed messages were stored less than half the notice ahead
}

// costs hold the time of each transaction.
type costs struct{ schedule, cancel []float64 }

func compareSchedulers(ctx context.Context, p plan, b *broker) error {
	server, err := pgtest.Start(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()
	results, err := p.runSchedulers(ctx, b, server.URL(), schedulers)
	if err != nil {
		return err
	}
	_, err = fmt.Print(caption(p, b), "\n", scheduleTables(results[0], results[1]))
	return err
}

// runSchedulers rotates the contenders for the bursts. The waiting messages take long to store,
// so each contender has all its other rounds in one turn.
func (p plan) runSchedulers(ctx context.Context, b *broker, database string, list []schedulerContender) ([]scheduleResult, error) {
	results := make([]scheduleResult, len(list))
	turn := func(i int, part string, run func(*scheduleTrial) error) error {
		results[i].contender = list[i].name
		fmt.Fprintf(p.progress, "%-6s %s\n", list[i].name, part)
		err := onEmptyDatabase(ctx, b, database, func(pool *pgxpool.Pool, open *closers) (err error) {
			t := &scheduleTrial{plan: p, pool: pool, result: &results[i]}
			if t.scheduler, err = list[i].start(ctx, pool, b.url, t.handle, open); err != nil {
				return err
			}
			return run(t)
		})
		if err != nil {
			return fmt.Errorf("%s, %s: %w", part, list[i].name, err)
		}
		return nil
	}
	for round := range p.rounds {
		for i := range list {
			if err := turn((round+i)%len(list), "a burst", func(t *scheduleTrial) error { return t.timeDue(ctx, &t.result.burst, burstSize, 0) }); err != nil {
				return nil, err
			}
		}
	}
	for i := range list {
		if err := turn(i, "the cost, and a steady flow", func(t *scheduleTrial) error { return t.besideWaiting(ctx) }); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// scheduleTrial is one contender's turn, while it runs.
type scheduleTrial struct {
	plan
	scheduler
	pool     *pgxpool.Pool
	result   *scheduleResult
	expected atomic.Pointer[arrivals]
	distant  int64 // how many appointments have been made that are never due
}

// arrivals notes when each order was handled.
type arrivals struct {
	*tally
	at []atomic.Int64 // Unix nanoseconds
}

func (t *scheduleTrial) handle(o order) {
	a := t.expected.Load()
	if a == nil {
		return // it cannot be timed, and its cancel will fail
	}
	if i := o.ID - firstID; i < int64(len(a.at)) {
		a.at[i].Store(time.Now().UnixNano())
	}
	a.add(o)
}

func (t *scheduleTrial) scaled(n int) int { return max(int(float64(n)*t.scale), 1) }

func (t *scheduleTrial) besideWaiting(ctx context.Context) error {
	if err := t.timeCosts(ctx, &t.result.alone); err != nil {
		return err
	}
	t.result.waiting = t.scaled(waitingSize)
	for left := t.result.waiting; left > 0; left -= burstSize {
		if err := t.store(ctx, t.distantAppointments(min(left, burstSize))); err != nil {
			return err
		}
	}
	// A table that has grown over months has had both, and they would fall in the timed part.
	for _, sql := range []string{"VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := t.pool.Exec(ctx, sql); err != nil {
			return err
		}
	}
	if err := t.timeCosts(ctx, &t.result.beside); err != nil {
		return err
	}
	for range t.rounds {
		if err := t.timeDue(ctx, &t.result.steady, steadySize, steadyGap); err != nil {
			return err
		}
	}
	return nil
}

// distantAppointments are spread over the next year, and share no id with any other.
func (t *scheduleTrial) distantAppointments(n int) []appointment {
	const day = 24 * time.Hour
	list := make([]appointment, n)
	for i, o := range newOrders(n) {
		t.distant++
		o.ID = 2*firstID + t.distant
		list[i] = appointment{o, time.Now().Add(day + rand.N(364*day))}
	}
	return list
}

// store commits appointments as fast as it can.
func (t *scheduleTrial) store(ctx context.Context, list []appointment) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(4)
	for batch := range slices.Chunk(list, 1000) {
		writers.Go(func() error {
			return pgx.BeginFunc(ctx, t.pool, func(tx pgx.Tx) error {
				_, err := t.schedule(ctx, tx, batch)
				return err
			})
		})
	}
	return writers.Wait()
}

// timeDue adds a sample of messages that fall due with a gap between them.
func (t *scheduleTrial) timeDue(ctx context.Context, to *result, size int, gap time.Duration) error {
	n, ahead := t.scaled(size), time.Duration(float64(notice)*t.scale)
	// PostgreSQL counts in microseconds.
	first, list := time.Now().Add(ahead).Truncate(time.Microsecond), make([]appointment, n)
	for i, o := range newOrders(n) {
		list[i] = appointment{o, first.Add(time.Duration(i) * gap)}
	}
	handled := &arrivals{newTally(n), make([]atomic.Int64, n)}
	t.expected.Store(handled)
	if err := t.store(ctx, list); err != nil {
		return err
	}
	t.result.hurried = t.result.hurried || time.Until(first) < notice/2
	select {
	case <-handled.full:
	case <-time.After(time.Until(list[n-1].due) + time.Minute):
	case <-ctx.Done():
	}
	if err := errors.Join(ctx.Err(), handled.check()); err != nil {
		return err
	}
	s, last := sample{messages: n}, first
	for i, a := range list {
		at := time.Unix(0, handled.at[i].Load())
		if at.Before(a.due) {
			return fmt.Errorf("message %d was handled %v early", i, a.due.Sub(at))
		}
		if s.latencies = append(s.latencies, microseconds(at.Sub(a.due))); at.After(last) {
			last = at
		}
	}
	s.rate = float64(n) / last.Sub(first).Seconds()
	to.samples = append(to.samples, s)
	return nil
}

// timeCosts cancels each message right after it is scheduled, so that as many go on waiting as before.
func (t *scheduleTrial) timeCosts(ctx context.Context, to *costs) error {
	timed := func(times *[]float64, step func(pgx.Tx) error) error {
		began := time.Now()
		err := pgx.BeginFunc(ctx, t.pool, step)
		*times = append(*times, microseconds(time.Since(began)))
		return err
	}
	for one := range slices.Chunk(t.distantAppointments(t.rounds*t.scaled(costSize)), 1) {
		var tickets []int64
		err := timed(&to.schedule, func(tx pgx.Tx) (err error) {
			tickets, err = t.schedule(ctx, tx, one)
			return err
		})
		if err == nil {
			err = timed(&to.cancel, func(tx pgx.Tx) error { return t.cancel(ctx, tx, tickets[0]) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

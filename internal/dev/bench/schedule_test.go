package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// impatient handles each order as it is scheduled.
type impatient struct {
	scheduler
	handle func(order)
}

func (s impatient) schedule(_ context.Context, _ pgx.Tx, list []appointment) ([]int64, error) {
	for _, a := range list {
		s.handle(a.order)
	}
	return nil, nil
}

func testSchedulers(t *testing.T, b *broker, database string) {
	results, err := plan{rounds: 1, scale: 0.0005, progress: io.Discard}.runSchedulers(t.Context(), b, database, schedulers)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if len(summarize(r.burst).latencies) != 10 || len(summarize(r.steady).latencies) != 5 || len(r.beside.cancel) != 1 || r.waiting != 500 {
			t.Errorf("%+v, want 10 in the burst, 5 in the flow, and a cancel beside 500", r)
		}
	}

	early := schedulerContender{"early", func(_ context.Context, _ *pgxpool.Pool, _ string, handle func(order), _ *closers) (scheduler, error) {
		return impatient{handle: handle}, nil
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = plan{rounds: 1, scale: 2, progress: io.Discard}.runSchedulers(ctx, b, database, []schedulerContender{early})
	if err == nil || !strings.Contains(err.Error(), "was handled") {
		t.Errorf("runSchedulers error = %v, want one about an early message", err)
	}
}

func TestScheduleTablesJudgeEachTarget(t *testing.T) {
	measured := func(name string, rate float64, lateness ...float64) scheduleResult {
		one := result{samples: []sample{{messages: 20_000, rate: rate, latencies: lateness}}}
		return scheduleResult{
			contender: name, burst: one, steady: one, waiting: 1e6,
			alone: costs{[]float64{400}, []float64{400}}, beside: costs{[]float64{440}, []float64{800}},
		}
	}
	got := scheduleTables(measured(baseline, 14_000, 3000, 4000, 30_000), measured("river", 20_000, 9000, 10_000, 40_000))
	for _, want := range []string{
		"| nijn | 14,000 | 14,000–14,000 | 3.0 |", "20ms | 3.0 ms | met", "rate | 0.70× | missed", "p50 | 0.40× | met", "p99 | 0.75× | missed",
		"scheduling with none waiting | 1.10× | met", "cancelling with none waiting | 2.00× | missed",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("scheduleTables =\n%s\nwant it to contain %q", got, want)
		}
	}
}

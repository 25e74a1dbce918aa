package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

type plan struct {
	workloads  []workload
	contenders []contender
	rounds     int
	scale      float64
	progress   io.Writer
}

// A result holds one contender's samples of one workload, one for each round.
type result struct {
	workload, contender string
	samples             []sample
}

// run interleaves the contenders and rotates who goes first, so that a drift
// in the machine's speed falls on all alike.
func (p plan) run(ctx context.Context, b *broker) ([]result, error) {
	results := make([]result, len(p.workloads)*len(p.contenders))
	for round := range p.rounds {
		for i, w := range p.workloads {
			w.messages = max(int(float64(w.messages)*p.scale), 1)
			for turn := range p.contenders {
				j := (round + turn) % len(p.contenders)
				c := p.contenders[j]
				if w.only != nil && !slices.Contains(w.only, c.name) {
					continue
				}
				s, err := measure(ctx, b, w, c)
				if err != nil {
					return nil, fmt.Errorf("%s, %s: %w", w.name, c.name, err)
				}
				fmt.Fprintf(p.progress, "round %d/%d  %-14s %-10s %7.0f msg/s\n", round+1, p.rounds, w.name, c.name, s.rate)
				r := &results[i*len(p.contenders)+j]
				*r = result{w.name, c.name, append(r.samples, s)}
			}
		}
	}
	return slices.DeleteFunc(results, func(r result) bool { return r.samples == nil }), nil
}

func measure(ctx context.Context, b *broker, w workload, c contender) (s sample, err error) {
	// A timer ends a run that lost a message. A deadline would replace nijn's default command timeout.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(time.Minute+time.Duration(w.messages)*5*time.Millisecond, cancel).Stop()

	if err := b.reset(ctx); err != nil {
		return s, err
	}
	runtime.GC()
	t := trial{workload: w, broker: b}
	pprof.Do(ctx, pprof.Labels("workload", w.name, "contender", c.name), func(ctx context.Context) {
		if t.client, err = c.open(b.url); err == nil {
			s, err = w.drive(ctx, t)
			err = errors.Join(err, t.client.Close())
		}
	})
	if err != nil {
		return s, err
	}
	return s, w.check(ctx, t)
}

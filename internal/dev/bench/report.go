package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

func caption(p plan, b *broker) string {
	return fmt.Sprintf("RabbitMQ %v, %s, %s/%s, %d CPUs, `-rounds %d -scale %g`.\n",
		b.conn.Properties["version"], runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), p.rounds, p.scale)
}

// A summary holds the medians of a result's rounds.
type summary struct {
	rate, slowest, fastest float64
	cpu, allocs            float64
	latencies              []float64 // of all rounds, sorted
	peakHeap               uint64    // of all rounds
}

func summarize(r result) summary {
	var rates, cpus, allocs, latencies []float64
	var peakHeap uint64
	for _, s := range r.samples {
		peakHeap = max(peakHeap, s.peakHeap)
		rates, cpus, allocs = append(rates, s.rate), append(cpus, s.cpu), append(allocs, s.allocs)
		latencies = append(latencies, s.latencies...)
	}
	slices.Sort(latencies)
	return summary{median(rates), slices.Min(rates), slices.Max(rates), median(cpus), median(allocs), latencies, peakHeap}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (s summary) percentile(p int) string {
	if len(s.latencies) == 0 {
		return ""
	}
	return whole(s.latency(p))
}

func (s summary) latency(p int) float64 { return s.latencies[(len(s.latencies)*p+99)/100-1] }

func whole(x float64) string { return humanize.Comma(int64(math.Round(x))) }

func table(results []result) string {
	baselines := map[string]summary{}
	for _, r := range results {
		if r.contender == baseline {
			baselines[r.workload] = summarize(r)
		}
	}
	var out strings.Builder
	out.WriteString("| Workload | Contender | msg/s | Spread | p50 µs | p99 µs | CPU µs/msg | Allocs/msg | Peak heap | nijn's rate | nijn's CPU |\n")
	out.WriteString("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, r := range results {
		s := summarize(r)
		var heap, rateRatio, cpuRatio string
		if s.peakHeap > 0 {
			heap = humanize.IBytes(s.peakHeap)
		}
		if base, ok := baselines[r.workload]; ok && r.contender != baseline {
			rateRatio, cpuRatio = fmt.Sprintf("%.2f×", base.rate/s.rate), fmt.Sprintf("%.2f×", base.cpu/s.cpu)
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s–%s | %s | %s | %.1f | %.0f | %s | %s | %s |\n",
			r.workload, r.contender, whole(s.rate), whole(s.slowest), whole(s.fastest),
			s.percentile(50), s.percentile(99), s.cpu, s.allocs, heap, rateRatio, cpuRatio)
	}
	return out.String()
}

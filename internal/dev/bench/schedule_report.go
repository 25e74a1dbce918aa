package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	startTarget   = 20 * time.Millisecond
	burstRatio    = 0.8
	latenessRatio = 0.5
	// costRatio is what counts as about the same.
	costRatio = 1.25
)

// firstLateness is the median, over the rounds, of how late a burst's first message was.
func (r scheduleResult) firstLateness() float64 {
	var firsts []float64
	for _, s := range r.burst.samples {
		firsts = append(firsts, slices.Min(s.latencies))
	}
	return median(firsts)
}

func scheduleTables(own, peer scheduleResult) string {
	var out strings.Builder
	both := []scheduleResult{own, peer}
	fmt.Fprintf(&out, "| %s due at once | msg/s | Spread | First, ms late |\n|---|--:|--:|--:|\n", whole(float64(own.burst.samples[0].messages)))
	for _, r := range both {
		s := summarize(r.burst)
		fmt.Fprintf(&out, "| %s | %s | %s–%s | %.1f |\n", r.contender, whole(s.rate), whole(s.slowest), whole(s.fastest), r.firstLateness()/1000)
	}
	waiting := whole(float64(own.waiting))
	fmt.Fprintf(&out, "\n| 1,000 due each second, %s waiting | p50, ms late | p99 |\n|---|--:|--:|\n", waiting)
	for _, r := range both {
		s := summarize(r.steady)
		fmt.Fprintf(&out, "| %s | %.1f | %.1f |\n", r.contender, s.latency(50)/1000, s.latency(99)/1000)
	}
	fmt.Fprintf(&out, "\n| A transaction, p50 µs | Schedule, none waiting | %s waiting | Cancel, none waiting | %[1]s waiting |\n|---|--:|--:|--:|--:|\n", waiting)
	for _, r := range both {
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", r.contender,
			whole(median(r.alone.schedule)), whole(median(r.beside.schedule)), whole(median(r.alone.cancel)), whole(median(r.beside.cancel)))
	}
	out.WriteString("\n" + scheduleVerdicts(own, peer))
	for _, r := range both {
		if r.hurried {
			fmt.Fprintf(&out, "\n%s had its messages less than %v ahead, so its lateness may be too high. Use -scale 1 and a quiet machine.\n", r.contender, notice/2)
		}
	}
	return out.String()
}

func scheduleVerdicts(own, peer scheduleResult) string {
	var out strings.Builder
	out.WriteString("| Target | Measured | Verdict |\n|---|--:|---|\n")
	first, rate := own.firstLateness(), summarize(own.burst).rate/summarize(peer.burst).rate
	fmt.Fprintf(&out, "| A burst starts within %v | %.1f ms | %s |\n", startTarget, first/1000, verdict(first <= microseconds(startTarget)))
	fmt.Fprintf(&out, "| At least %g× %s's rate | %.2f× | %s |\n", burstRatio, peer.contender, rate, verdict(rate >= burstRatio))
	atMost := func(limit float64, what string, ratio float64) {
		fmt.Fprintf(&out, "| At most %g× %s | %.2f× | %s |\n", limit, what, ratio, verdict(ratio <= limit))
	}
	for _, p := range []int{50, 99} {
		atMost(latenessRatio, fmt.Sprintf("%s's lateness at p%d", peer.contender, p), summarize(own.steady).latency(p)/summarize(peer.steady).latency(p))
	}
	atMost(costRatio, "the cost of scheduling with none waiting", median(own.beside.schedule)/median(own.alone.schedule))
	atMost(costRatio, "the cost of cancelling with none waiting", median(own.beside.cancel)/median(own.alone.cancel))
	return out.String()
}

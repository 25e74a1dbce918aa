package main

import (
	"fmt"
	"slices"
	"strings"
)

// A figure is one column of a summary.
type figure struct {
	name           string
	of             func(summary) float64
	higherIsBetter bool
}

var (
	rateFigure = figure{"rate", func(s summary) float64 { return s.rate }, true}
	cpuFigure  = figure{"CPU", func(s summary) float64 { return s.cpu }, false}
	p50Figure  = figure{"p50", func(s summary) float64 { return s.latency(50) }, false}
	p99Figure  = figure{"p99", func(s summary) float64 { return s.latency(99) }, false}
)

// A target bounds nijn's figure, divided by the best of the peers' figures.
type target struct {
	workload string
	figure   figure
	peers    []string
	ratio    float64
}

var (
	frameworks = []string{"watermill", "gocloud"}
	byHand     = []string{"amqp091"}
)

var targets = []target{
	{"publish-64", rateFigure, frameworks, 1.5},
	{"publish-64", cpuFigure, frameworks, 0.5},
	{"publish-batch", rateFigure, frameworks, 1.4},
	{"publish-batch", cpuFigure, frameworks, 1.0 / 3},
	{"consume-1", rateFigure, frameworks, 2},
	{"consume-1", cpuFigure, frameworks, 0.5},
	{"consume-16", rateFigure, frameworks, 2},
	{"consume-16", cpuFigure, frameworks, 0.5},
	{"send-64", rateFigure, []string{"watermill"}, 2},
	{"send-64", rateFigure, byHand, 1.2},
	{"send-64", cpuFigure, byHand, 0.7},
	{"publish-1", p50Figure, byHand, 1.05},
	{"publish-1", p99Figure, byHand, 1.05},
	{"publish-1", cpuFigure, byHand, 1},
	{"send-1", p50Figure, byHand, 1.05},
	{"send-1", p99Figure, byHand, 1.05},
	{"send-1", cpuFigure, byHand, 1},
}

// verdicts judges each target for which nijn and all its peers ran.
func verdicts(results []result) string {
	var rows strings.Builder
	for _, t := range targets {
		rows.WriteString(t.judge(results))
	}
	if rows.Len() == 0 {
		return ""
	}
	return "| Workload | Figure | Against | Target | Measured | Verdict |\n|---|---|---|--:|--:|---|\n" + rows.String()
}

func (t target) judge(results []result) string {
	var figures []float64
	for _, name := range append([]string{baseline}, t.peers...) {
		i := slices.IndexFunc(results, func(r result) bool { return r.workload == t.workload && r.contender == name })
		if i < 0 {
			return ""
		}
		figures = append(figures, t.figure.of(summarize(results[i])))
	}
	own, peers := figures[0], figures[1:]
	best, bound := slices.Min(peers), "≤"
	met := own/best <= t.ratio
	if t.figure.higherIsBetter {
		best, bound = slices.Max(peers), "≥"
		met = own/best >= t.ratio
	}
	return fmt.Sprintf("| %s | %s | %s | %s %.2f× | %.2f× | %s |\n",
		t.workload, t.figure.name, t.peers[slices.Index(peers, best)], bound, t.ratio, own/best, verdict(met))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

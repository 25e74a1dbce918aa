package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestEveryPathRuns(t *testing.T) {
	for _, p := range paths {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			p.once = true
			s := survey{rabbittest.Shared(t), []path{p}, 0.02, io.Discard}
			findings, err := s.run(t.Context())
			if err != nil || len(findings) == 0 {
				t.Fatalf("run = %v, %v; want a finding", findings, err)
			}
			for _, f := range findings {
				if got, want := f.runs[0].messages, max(p.messages/50, 1); got != want {
					t.Errorf("%s counted %d, want %d", f.phase, got, want)
				}
			}
		})
	}
}

func TestWideTableGivesGrowthAndSpeedUp(t *testing.T) {
	// Each costs as much as there are, so the whole grows a hundredfold.
	square := func(r rig) []phase {
		n := float64(r.messages)
		return []phase{{"work", sample{messages: r.messages, rate: 1000 / n, cpu: n, peakHeap: 2 * mib}}}
	}
	s := survey{paths: []path{{name: "a", messages: 5, run: square}, {name: "b", messages: 1, against: "a", run: square}}, scale: 1, progress: io.Discard}
	findings, err := s.run(t.Context())
	want := "| a | work | 5 → 50 | 200 → 20 | 5 → 50 | 2.0 MiB → 2.0 MiB | 100.0× | 100.0× |  |\n" +
		"| b | work | 1 | 1,000 | 1 | 2.0 MiB |  |  | 5.0× |\n"
	if got := wideTable(findings); err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("table =\n%s\n%v\nwant it to end in\n%s", got, err, want)
	}
}

func TestFailedScopeStopsAndCleansUp(t *testing.T) {
	var ran []string
	err := inScope(t.Context(), "path", func(s testing.TB) {
		s.Cleanup(func() { ran = append(ran, "cleanup") })
		s.Fatal("lost")
		ran = append(ran, "rest")
	})
	if err == nil || err.Error() != "lost" || !slices.Equal(ran, []string{"cleanup"}) {
		t.Errorf("inScope = %v and ran %q; want the failure, and only the cleanup", err, ran)
	}
}

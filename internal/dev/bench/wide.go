package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// growth is how much larger a path's second run is than its first.
const growth = 10

// A path is one thing that users do with nijn.
type path struct {
	name     string
	messages int
	// size, if set, grows in place of the messages. The name says what it counts.
	size int
	run  func(rig) []phase
	// against names a path that this one should outrun. Such paths run at one size.
	against string
	once    bool
}

// A phase is one timed part of a path's run.
type phase struct {
	name string
	sample
}

// A finding holds a phase at the path's own size and, unless it runs once, at ten times that.
type finding struct {
	path  path
	phase string
	runs  []sample
}

// A survey times nijn alone on many paths.
type survey struct {
	node     *rabbittest.Node
	paths    []path
	scale    float64
	progress io.Writer
}

func (s survey) run(ctx context.Context) ([]finding, error) {
	var all []finding
	for _, p := range s.paths {
		factors := []int{1, growth}
		if p.once || p.against != "" {
			factors = factors[:1]
		}
		var found []finding
		for _, factor := range factors {
			messages, size := max(int(float64(p.messages)*s.scale), 1), p.size*factor
			if size == 0 {
				messages *= factor
			}
			var phases []phase
			fmt.Fprintf(s.progress, "%s  %s ×%d\n", time.Now().Format(time.TimeOnly), p.name, factor)
			err := inScope(ctx, p.name, func(t testing.TB) { phases = p.run(rig{TB: t, node: s.node, messages: messages, size: size}) })
			if err != nil {
				return all, fmt.Errorf("%s: %w", p.name, err)
			}
			for i, ph := range phases {
				if factor == 1 {
					found = append(found, finding{path: p, phase: ph.name})
				}
				found[i].runs = append(found[i].runs, ph.sample)
			}
		}
		all = append(all, found...)
	}
	return all, nil
}

func wideTable(findings []finding) string {
	var out strings.Builder
	out.WriteString("| Path | Work | Count | Per second | CPU µs each | Peak heap | Time growth | CPU growth | Speed-up |\n")
	out.WriteString("|---|---|--:|--:|--:|--:|--:|--:|--:|\n")
	for _, f := range findings {
		first, last := f.runs[0], f.runs[len(f.runs)-1]
		var timeGrowth, cpuGrowth, speedUp string
		if len(f.runs) > 1 {
			more := float64(last.messages) / float64(first.messages)
			timeGrowth, cpuGrowth = fmt.Sprintf("%.1f×", more*first.rate/last.rate), fmt.Sprintf("%.1f×", more*last.cpu/first.cpu)
		}
		if i := slices.IndexFunc(findings, func(o finding) bool { return o.path.name == f.path.against }); i >= 0 {
			speedUp = fmt.Sprintf("%.1f×", first.rate/findings[i].runs[0].rate)
		}
		name := f.path.name
		if f.path.size > 0 {
			name += fmt.Sprintf(": %d → %d", f.path.size, f.path.size*growth)
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s | %s | %s | %s |\n", name, f.phase,
			f.column(func(s sample) string { return whole(float64(s.messages)) }),
			f.column(func(s sample) string { return precise(s.rate) }),
			f.column(func(s sample) string { return precise(s.cpu) }),
			f.column(func(s sample) string { return humanize.IBytes(s.peakHeap) }),
			timeGrowth, cpuGrowth, speedUp)
	}
	return out.String()
}

func (f finding) column(cell func(sample) string) string {
	var cells []string
	for _, s := range f.runs {
		cells = append(cells, cell(s))
	}
	return strings.Join(cells, " → ")
}

func precise(x float64) string {
	if x >= 100 {
		return whole(x)
	}
	return fmt.Sprintf("%.3g", x)
}

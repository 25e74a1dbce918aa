package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

func testBroker(t *testing.T) *broker {
	t.Helper()
	b, err := dialBroker(rabbittest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.conn.Close() })
	return b
}

func TestEveryContenderRunsEveryWorkload(t *testing.T) {
	p := plan{workloads: workloads, contenders: contenders, rounds: 1, scale: 0.005, progress: io.Discard}
	results, err := p.run(t.Context(), testBroker(t))
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(verdicts(results), "× | m"); got != len(targets) {
		t.Errorf("%d targets were judged, want %d", got, len(targets))
	}
	for _, r := range results {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == r.workload })
		if want := workloads[i].messages / 200; len(r.samples) != 1 || r.samples[0].messages != want {
			t.Errorf("%s, %s: samples = %+v, want one of %d messages", r.workload, r.contender, r.samples, want)
		}
	}
}

func TestReplayReadsOneStreamManyTimes(t *testing.T) {
	p := plan{workloads: longWorkloads, contenders: contenders, rounds: 2, scale: 0.0025, progress: io.Discard}
	results, err := p.run(t.Context(), testBroker(t))
	if err != nil || len(results) != 2 {
		t.Fatalf("run = %+v, %v; want the results of two contenders", results, err)
	}
	for _, r := range results {
		if len(r.samples) != 2 || r.samples[1].messages != 2500 || r.samples[1].peakHeap == 0 {
			t.Errorf("%s: samples = %+v, want two of 2500 messages, with a peak heap", r.contender, r.samples)
		}
	}
}

// lossy drops one event from each call, and reports success.
type lossy struct{ client }

func (l lossy) Publish(ctx context.Context, orders []order) error {
	return l.client.Publish(ctx, orders[1:])
}

func TestLostEventFailsTheRun(t *testing.T) {
	w := workload{messages: 10, workers: 1, batch: 10, drive: publish, check: allStored}
	_, err := measure(t.Context(), testBroker(t), w, contender{open: func(url string) (client, error) {
		c, err := openNijn(url)
		return lossy{c}, err
	}})
	if want := "has 9 messages and 0 consumers, want 11"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("measure error = %v, want it to contain %q", err, want)
	}
}

func TestRepeatDoesNotHideALoss(t *testing.T) {
	handled := newTally(2)
	handled.add(order{ID: firstID})
	handled.add(order{ID: firstID})
	if err := handled.check(); err == nil {
		t.Error("check() = nil, though one message came twice and the other never")
	}
}

func TestTargetsUseTheBetterFramework(t *testing.T) {
	got := verdicts([]result{
		{"consume-1", baseline, []sample{{rate: 900, cpu: 10}}},
		{"consume-1", "watermill", []sample{{rate: 500, cpu: 40}}},
		{"consume-1", "gocloud", []sample{{rate: 100, cpu: 25}}},
		{"consume-16", baseline, []sample{{rate: 900, cpu: 10}}},
	})
	want := "|\n| consume-1 | rate | watermill | ≥ 2.00× | 1.80× | missed |\n| consume-1 | CPU | gocloud | ≤ 0.50× | 0.40× | met |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("verdicts =\n%s\nwant it to end in\n%s", got, want)
	}
}

func TestTable(t *testing.T) {
	got := table([]result{
		{"w", "peer", []sample{{rate: 500, cpu: 40, allocs: 9}, {rate: 1500, cpu: 40, allocs: 9}}},
		{"w", baseline, []sample{
			{rate: 9000, cpu: 10, allocs: 5, latencies: []float64{70, 2}},
			{rate: 1000, cpu: 90, allocs: 5, peakHeap: 3 << 20, latencies: []float64{1}},
			{rate: 2000, cpu: 20, allocs: 5, latencies: []float64{3}},
		}},
	})
	want := "| w | peer | 1,000 | 500–1,500 |  |  | 40.0 | 9 |  | 2.00× | 0.50× |\n" +
		"| w | nijn | 2,000 | 1,000–9,000 | 2 | 70 | 20.0 | 5 | 3.0 MiB |  |  |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("table =\n%s\nwant it to end in\n%s", got, want)
	}
}

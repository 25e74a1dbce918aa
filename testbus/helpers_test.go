package testbus_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/testbus"
)

// topology is queue q, bound to the keys under q, with two delays and an error queue.
func topology(q string) bus.Topology {
	return bus.Topology{Queues: []bus.Queue{
		{Name: q, Kind: bus.Quorum, Bindings: []bus.Binding{{Exchange: "nijn", Pattern: q + ".#"}}},
		{Name: q + ".minute", Kind: bus.Quorum, Delay: time.Minute, Target: q},
		{Name: q + ".hour", Kind: bus.Quorum, Delay: time.Hour, Target: q},
		{Name: q + ".error", Kind: bus.Quorum},
	}}
}

func consume(t testing.TB, b *testbus.Bus, q string, prefetch int) bus.Consumer {
	t.Helper()
	c, err := b.Consume(t.Context(), bus.Subscription{Queue: q, Topology: topology(q), Workers: 1, Prefetch: cmp.Or(prefetch, 32)})
	must(t, err)
	return c
}

// serve handles q's messages until the test ends.
func serve(t testing.TB, b *testbus.Bus, q string, handle func(*bus.Delivery)) {
	t.Helper()
	c := consume(t, b, q, 0)
	t.Cleanup(c.Stop)
	go func() {
		for d := range c.Deliveries() {
			handle(d)
		}
	}()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func wantText(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want it to contain %s", err, part)
		}
	}
}

func wantNames(t *testing.T, msgs []bus.Message, want ...string) {
	t.Helper()
	var got []string
	for _, m := range msgs {
		got = append(got, m.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got messages %q, want %q", got, want)
	}
}

func wantQueue(t *testing.T, b *testbus.Bus, q string, names ...string) {
	t.Helper()
	wantNames(t, b.Queue(q).Messages(), names...)
	if got := b.Queue(q).Len(); got != len(names) {
		t.Errorf("queue %s has Len %d, want %d", q, got, len(names))
	}
}

package main

import (
	"io"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/dev/redistest"
)

// roundTrip is the delay that the slow network adds, half of it each way.
const roundTrip = 5 * time.Millisecond

// unread formats what a service would log, so that a failure's cost includes its log line.
var unread = slog.New(slog.NewTextHandler(io.Discard, nil))

// A rig is one run of a path.
type rig struct {
	testing.TB
	node           *rabbittest.Node
	messages, size int
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// A profile returns a setting that all hosts of a run share, and starts the servers that it needs.
type profile func(r rig, url string) func(*hostbuilder.Builder)

func prefixed(rig, string) func(*hostbuilder.Builder) {
	return func(b *hostbuilder.Builder) { b.WithPrefix("Shop") }
}

func minorNijn(rig, string) func(*hostbuilder.Builder) {
	return func(b *hostbuilder.Builder) { b.WithCompat("minor-nijn") }
}

func redisReplies(r rig, _ string) func(*hostbuilder.Builder) {
	url := redistest.New(r.TB).URL()
	return func(b *hostbuilder.Builder) { b.WithRedisURL(url).RegisterDependencies(redisreply.Module()) }
}

func distant(r rig, url string) func(*hostbuilder.Builder) {
	proxy, url := proxytest.For(r.TB, url)
	proxy.Delay(roundTrip / 2)
	return func(b *hostbuilder.Builder) { b.WithURL(url) }
}

func fromNow(rig, string) func(*hostbuilder.Builder) {
	now := time.Now()
	return func(b *hostbuilder.Builder) { b.ListenFrom(now) }
}

// builders returns a maker of builders that share a new vhost. The profile may be nil.
func (r rig) builders(p profile) func() *hostbuilder.Builder {
	url := r.node.NewVhost(r.TB)
	apply := func(*hostbuilder.Builder) {}
	if p != nil {
		apply = p(r, url)
	}
	return func() *hostbuilder.Builder {
		b := hostbuilder.New().WithURL(url).WithLogger(unread)
		apply(b)
		return b
	}
}

// keep closes a host when the run ends.
func (r rig) keep(h *host.MicroserviceHost, err error) *host.MicroserviceHost {
	r.must(err)
	r.Cleanup(func() { r.must(h.Close()) })
	return h
}

func (r rig) trial(workers, batch int) trial {
	return trial{workload: workload{messages: r.messages, workers: workers, batch: batch}}
}

// watch adds the peak heap to what f measures.
func (r rig) watch(name string, f func() (sample, error)) phase {
	runtime.GC()
	peak := watchHeap()
	s, err := f()
	s.peakHeap = peak()
	r.must(err)
	return phase{name, s}
}

// time measures all of f, which does r.messages of something.
func (r rig) time(name string, f func() error) phase {
	return r.watch(name, func() (sample, error) {
		began := startMeter()
		err := f()
		return began.stop(r.messages), err
	})
}

package deliverytest

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/metrics"
	"strconv"
	"time"
)

// heapLimit, in MiB, is twice what a consumer aims to hold.
const heapLimit = 64

// pastHeapLimit is how many large items a consumer cannot hold within that. Each is dear under the race detector.
const pastHeapLimit = heapLimit + 10

var heapLine = regexp.MustCompile(`live heap: (\d+) MiB`)

// reportHeap prints a child's live heap, again and again, until the process ends.
func reportHeap() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	read := func() (live, allocated int64) {
		metrics.Read(samples)
		return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	}
	for range time.Tick(200 * time.Millisecond) {
		_, before := read()
		runtime.GC()
		live, after := read()
		// A collection takes all that is allocated meanwhile for live, and on a busy machine that is a lot.
		fmt.Printf("live heap: %d MiB\n", max(live-(after-before), 0)>>20)
	}
}

// heaps returns what the child has reported so far, in MiB.
func (in *instance) heaps() (sizes []int) {
	for _, match := range heapLine.FindAllStringSubmatch(in.process.Output(), -1) {
		size, _ := strconv.Atoi(match[1]) // it is all digits
		sizes = append(sizes, size)
	}
	return sizes
}

// awaitSteadyHeap returns once the child has fetched all that it is going to, as far as its heap shows.
func (in *instance) awaitSteadyHeap() {
	in.rig.t.Helper()
	const steadyReports = 5
	before := len(in.heaps())
	in.rig.await("the heap stops growing", func() bool {
		sizes := in.heaps()[before:]
		return len(sizes) >= steadyReports && sizes[len(sizes)-1] <= sizes[len(sizes)-steadyReports]
	})
}

func (in *instance) expectBoundedHeap() {
	in.rig.t.Helper()
	peak := 0
	for _, size := range in.heaps() {
		peak = max(peak, size)
	}
	if peak > heapLimit {
		in.rig.t.Errorf("the live heap reached %d MiB, want at most %d", peak, heapLimit)
	}
}

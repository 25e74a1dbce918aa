package main

import (
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

// A sample is what one run measured. Times are in microseconds.
type sample struct {
	messages    int
	rate        float64 // messages per second
	cpu, allocs float64 // per message
	latencies   []float64
	peakHeap    uint64 // in bytes; 0 if it was not watched
}

// A meter is a reading of this process. The broker is another, and is not counted.
type meter struct {
	at     time.Time
	cpu    time.Duration
	allocs uint64
}

func startMeter() meter {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return meter{time.Now(), time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.Mallocs}
}

func (m meter) stop(messages int) sample {
	end, n := startMeter(), float64(messages)
	return sample{
		messages: messages,
		rate:     n / end.at.Sub(m.at).Seconds(),
		cpu:      microseconds(end.cpu-m.cpu) / n,
		allocs:   float64(end.allocs-m.allocs) / n,
	}
}

// watchHeap samples the heap, garbage included, until the function that it returns is called for the peak.
func watchHeap() (stop func() uint64) {
	result := make(chan uint64)
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		tick := time.NewTicker(5 * time.Millisecond)
		defer tick.Stop()
		var peak uint64
		for {
			metrics.Read(heap)
			peak = max(peak, heap[0].Value.Uint64())
			select {
			case <-tick.C:
			case result <- peak:
				return
			}
		}
	}()
	return func() uint64 { return <-result }
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

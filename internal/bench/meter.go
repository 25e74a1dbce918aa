package main

import (
	"runtime"
	"syscall"
	"time"
)

// A sample is what one run measured. Times are in microseconds.
type sample struct {
	messages    int
	rate        float64 // messages per second
	cpu, allocs float64 // per message
	latencies   []float64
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

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

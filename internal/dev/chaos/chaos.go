// Package chaos tests nijn's promises with real processes and real brokers,
// while connections are cut and processes are killed. See docs/chaos.md.
//
// The package itself holds what those processes run. They use only the public
// API, with default settings, and write what they see in a ledger. The tests
// cause the faults and judge the ledger.
package chaos

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// The test steers an actor with signals.
const (
	reportSignal = syscall.SIGUSR1 // print vitals
	toggleSignal = syscall.SIGUSR2 // start or pause the load
)

// Act plays the role that args name.
func Act(args []string) error {
	flags := flag.NewFlagSet("actor", flag.ExitOnError)
	role := flags.String("role", "", "service, caller, filler or bank")
	path := flags.String("ledger", "", "the file to append to")
	rate := flags.Int("rate", 100, "the caller's events, or the bank's transfers, a second")
	database := flags.String("database", "", "the URL of the bank's PostgreSQL")
	events := flags.Int("events", 0, "how many events the filler publishes")
	padding := flags.Int("padding", 0, "bytes of padding in each of them")
	if err := flags.Parse(args); err != nil {
		return err
	}
	file, err := os.OpenFile(*path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	l := &ledger{file, int32(os.Getpid())}

	go reportVitals(notified(reportSignal))
	switch *role {
	case "service":
		return serve(l)
	case "caller":
		return call(l, *rate)
	case "bank":
		return runBank(l, *database, *rate)
	case "filler":
		return fill(l, *events, *padding)
	}
	return fmt.Errorf("unknown role %q; use service, caller, filler or bank", *role)
}

func notified(s os.Signal) <-chan os.Signal {
	c := make(chan os.Signal, 1)
	signal.Notify(c, s)
	return c
}

// reportVitals numbers its reports, so that the test can wait for a new one.
func reportVitals(asked <-chan os.Signal) {
	for n := 1; ; n++ {
		<-asked
		runtime.GC()
		runtime.GC() // a sync.Pool survives one collection
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		fmt.Printf("vitals %d: goroutines %d, heap %d, peak %d.\n", n, runtime.NumGoroutine(), memory.HeapAlloc, peakRSS())
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"testing"
	"time"
)

// runLimit ends a run that lost a message.
const runLimit = 2 * time.Minute

// A scope lets this command use the test servers, which take a testing.TB.
// It has the methods that they call, for one goroutine.
type scope struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	err      error
}

// inScope runs f as a test would, and returns what it reported.
func inScope(ctx context.Context, name string, f func(testing.TB)) error {
	ctx, cancel := context.WithCancel(pprof.WithLabels(ctx, pprof.Labels("workload", name)))
	// A deadline would replace nijn's default command timeout.
	defer time.AfterFunc(runLimit, cancel).Stop()
	s := &scope{ctx: ctx}
	apart := func(f func()) { // since Fatal ends its goroutine
		done := make(chan struct{})
		go func() {
			defer close(done)
			pprof.SetGoroutineLabels(ctx)
			f()
		}()
		<-done
	}
	apart(func() { f(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		apart(cleanup)
	}
	return s.err
}

func (s *scope) Helper()                  {}
func (s *scope) Context() context.Context { return s.ctx }
func (s *scope) Cleanup(f func())         { s.cleanups = append(s.cleanups, f) }
func (s *scope) Fatal(args ...any)        { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *scope) Errorf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "nijn-bench-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

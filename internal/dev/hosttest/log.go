package hosttest

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

// Log is a logger whose lines, in slog's text form, a test can search.
type Log struct {
	Logger *slog.Logger

	t     testing.TB
	mu    sync.Mutex
	lines []string
	grown chan struct{} // closed, and replaced, at each line
}

// NewLog returns an empty log, which is printed if the test fails.
func NewLog(t testing.TB) *Log {
	l := &Log{t: t, grown: make(chan struct{})}
	l.Logger = slog.New(slog.NewTextHandler(l, nil))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("log:\n" + strings.Join(l.Lines(), ""))
		}
	})
	return l
}

// Write adds one line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	close(l.grown)
	l.grown = make(chan struct{})
	return len(line), nil
}

// Lines returns the lines so far that contain all the parts.
func (l *Log) Lines(parts ...string) (found []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range l.lines {
		if containsAll(line, parts) {
			found = append(found, line)
		}
	}
	return found
}

// Await returns the first line that contains all the parts, or ends the test if none comes.
func (l *Log) Await(parts ...string) string {
	l.t.Helper()
	for timeout := time.After(patience); ; {
		l.mu.Lock()
		grown := l.grown
		l.mu.Unlock()
		if found := l.Lines(parts...); len(found) > 0 {
			return found[0]
		}
		select {
		case <-grown:
		case <-timeout:
			l.t.Fatalf("no log line contains %q", parts)
		}
	}
}

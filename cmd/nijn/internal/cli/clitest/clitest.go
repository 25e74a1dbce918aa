// Package clitest runs the tool's commands inside a test's process.
//
// Commands read the real environment, so point them at a broker with t.Setenv.
package clitest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

// Result is how a command ended.
type Result struct {
	Code     int
	Out, Err string
}

// Run runs "nijn args…" with nothing on stdin.
func Run(t testing.TB, group cli.Group, args ...string) Result {
	t.Helper()
	return RunWithInput(t, group, "", args...)
}

// RunWithInput is [Run] with text on stdin.
func RunWithInput(t testing.TB, group cli.Group, input string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var out, errOut buffer
	code := cli.Run(ctx, args, strings.NewReader(input), &out, &errOut, group)
	return Result{code, out.text.String(), errOut.text.String()}
}

// Expect ends the test unless the exit code is code, and each part is on stdout or stderr.
func (r Result) Expect(t testing.TB, code int, parts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("exit code = %d, want %d; output:\n%s%s", r.Code, code, r.Out, r.Err)
	}
	for _, part := range parts {
		if !strings.Contains(r.Out+r.Err, part) {
			t.Fatalf("the output lacks %q:\n%s%s", part, r.Out, r.Err)
		}
	}
	return r
}

// buffer takes the bus's log lines beside the command's own.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

package main

import (
	_ "embed"
	"os"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

//go:embed goflags.txt
var goflags string

// environment is that of go test, and so of every program that a test builds or starts.
func environment(node *rabbittest.Node, tmp string) []string {
	flags := slices.DeleteFunc(strings.Split(goflags, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
	// A developer's NIJN_URL would send the tests to their own broker.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "NIJN_") })
	return append(env,
		rabbittest.NodeVariable+"="+node.Describe(),
		"TMPDIR="+tmp,
		"GOFLAGS="+strings.Join(append(flags, os.Getenv("GOFLAGS")), " "),
		"GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"), // by default each program lingers for a second
	)
}

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

var logLine = regexp.MustCompile(`(?m)^\d{4}/.*\n`)

func TestQuickstart(t *testing.T) {
	const rest = `
event:   billing invoiced order 7
command: the tax is 635 cents
error:   *main.UnknownZip with Zip "0"
`
	program := proctest.Build(t, ".")
	for _, tc := range []struct{ name, env, want string }{
		{"no broker", "NIJN_URL=", "runs on testbus, in memory."},
		{"RabbitMQ", "NIJN_URL=" + rabbittest.URL(t), "Running on RabbitMQ."},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := proctest.Start(t, program, []string{tc.env})
			code := p.Wait()
			if printed := logLine.ReplaceAllString(p.Output(), ""); code != 0 || !strings.HasSuffix(printed, tc.want+rest) {
				t.Errorf("exit code %d, output:\n%s\nwant 0, and an output that ends in:\n%s", code, p.Output(), tc.want+rest)
			}
		})
	}
}

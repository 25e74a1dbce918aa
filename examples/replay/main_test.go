package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/demotest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

const want = `  caught up: []
  receipt: rent +900
  receipt: food +300
  receipt: food -45
  balances: [food 255, rent 900]
  caught up: [food 255, rent 900]
  receipt: rent -850
  balances: [food 255, rent 50]
`

func TestRebuildsTheBalances(t *testing.T) {
	program := proctest.Build(t, ".")
	indented := regexp.MustCompile(`(?m)^  .*\n`)
	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		// On a broker, the second run finds the first one's events in the stream.
		for range 2 {
			p := proctest.Start(t, program, env)
			code := p.Wait()
			if got := strings.Join(indented.FindAllString(p.Output(), -1), ""); code != 0 || got != want {
				t.Fatalf("exit code = %d with the output\n%s\nwant 0 with\n%s", code, p.Output(), want)
			}
		}
	})
}

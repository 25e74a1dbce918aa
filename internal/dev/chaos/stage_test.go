package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// patience is how long anything may take before it counts as hung.
const patience = 90 * time.Second

// stage starts actors and reads their ledger.
type stage struct {
	*tally
	t       *testing.T
	program string
}

type actor struct {
	*proctest.Process
	route
	reports int
}

// route is one actor's way to the broker.
type route struct {
	urls    string
	proxies []*proxytest.Proxy
}

// newRoute has a proxy for each node, and tries the given node first.
func newRoute(t *testing.T, nodes []*rabbittest.Node, first int) route {
	var r route
	var urls []string
	for i := range nodes {
		proxy, url := proxytest.For(t, nodes[(first+i)%len(nodes)].URL())
		r.proxies, urls = append(r.proxies, proxy), append(urls, url)
	}
	r.urls = strings.Join(urls, ",")
	return r
}

func (r route) each(do func(*proxytest.Proxy)) {
	for _, p := range r.proxies {
		do(p)
	}
}

func newStage(t *testing.T) *stage {
	file, err := os.Create(filepath.Join(t.TempDir(), "ledger"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return &stage{newTally(file), t, proctest.Build(t, "./actor")}
}

func (s *stage) start(role string, r route, args ...string) *actor {
	s.t.Helper()
	args = append(args, "-role", role, "-ledger", s.file.Name())
	a := &actor{Process: proctest.Start(s.t, s.program, []string{"NIJN_URL=" + r.urls}, args...), route: r}
	s.t.Cleanup(func() {
		if s.t.Failed() {
			lines := slices.DeleteFunc(strings.Split(a.Output(), "\n"), func(line string) bool {
				return strings.Contains(line, "on purpose") || strings.HasPrefix(line, "vitals")
			})
			s.t.Logf("the last words of %s %d:\n%s", role, a.PID(), strings.Join(lines[max(0, len(lines)-25):], "\n"))
		}
	})
	a.Expect("actor ready")
	return a
}

// eventually polls, since neither a file nor the broker's lists give a signal.
func (s *stage) eventually(done func() bool) bool {
	s.t.Helper()
	for tick, timeout := time.Tick(10*time.Millisecond), time.After(patience); ; {
		must(s.t, s.update())
		if done() {
			return true
		}
		select {
		case <-tick:
		case <-timeout:
			return false
		}
	}
}

func (s *stage) await(what string, done func() bool) {
	s.t.Helper()
	if !s.eventually(done) {
		s.t.Fatalf("waited %v for %s", patience, what)
	}
}

// awaitCount waits for a total in the ledger, for as long as that keeps growing.
func (s *stage) awaitCount(what string, total func() int, want int) {
	s.t.Helper()
	for have := total(); have < want; have = total() {
		s.await(fmt.Sprintf("more than %d of %d %s", have, want, what), func() bool { return total() > have })
	}
}

type vitals struct{ goroutines, heap, peakRSS int }

func (s *stage) vitals(a *actor) vitals {
	s.t.Helper()
	a.reports++
	a.Signal(reportSignal)
	m := a.Expect(fmt.Sprintf(`vitals %d: goroutines (\d+), heap (\d+), peak (\d+)\.`, a.reports))
	return vitals{number(s.t, m[1]), number(s.t, m[2]), number(s.t, m[3])}
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	must(t, err)
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

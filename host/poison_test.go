package host_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type mortal struct{}

func (mortal) On(n noted) {
	time.Sleep(2 * time.Millisecond) // the work, during which a neighbour can die
	if strings.HasPrefix(n.Text, "killer") {
		os.Exit(3)
	}
	fmt.Println("handled", n.Text)
}

type (
	mortalSerial struct {
		_ listener.Queue `queue:"mortal"`
		_ listener.Topic[noted]
		mortal
	}
	mortalConcurrent struct {
		_ listener.Queue `queue:"mortal" concurrency:"8" kind:"classic" prefetch:"20"`
		_ listener.Topic[noted]
		mortal
	}
	mortalOrdered struct {
		_ listener.Queue `queue:"mortal" ordered:"true"`
		_ listener.Topic[noted]
		mortal
	}
)

var mortals = map[string]listener.Definition{
	"serial": listener.Of[mortalSerial](), "concurrent": listener.Of[mortalConcurrent](), "ordered": listener.Of[mortalOrdered](),
}

const mortalVariable = "HOSTTEST_MORTAL"

// serveMortal is the test binary's main when it plays a service that can be killed.
func serveMortal(kind string) {
	h, err := hostbuilder.New().AddListeners(mortals[kind]).Start()
	if err == nil {
		err = h.Wait()
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func TestKillersAreParkedAndInnocentsHandled(t *testing.T) {
	t.Parallel()
	for kind, instances := range map[string]int{"serial": 1, "concurrent": 3, "ordered": 2} {
		t.Run(kind, func(t *testing.T) {
			url := rabbittest.URL(t)
			sender, err := hostbuilder.New().AddListeners(mortals[kind]).WithURL(url).WithLogger(hosttest.NewLog(t).Logger).CreateHost()
			hosttest.Must(t, err)
			defer sender.Close()
			hosttest.Must(t, sender.RegisterListeners(t.Context()))
			for i := range 100 {
				if note(t, sender, strconv.Itoa(i)); i == 10 || i == 12 {
					note(t, sender, "killer"+strconv.Itoa(i))
				}
			}

			var all []*proctest.Process
			start := func() *proctest.Process {
				all = append(all, proctest.Start(t, os.Args[0], []string{"NIJN_URL=" + url, mortalVariable + "=" + kind}))
				return all[len(all)-1]
			}
			var running []*proctest.Process
			for range instances {
				running = append(running, start())
			}
			other, handledLine := otherClient(t, url), regexp.MustCompile(`handled (\d+)`)
			var parked []string
			hosttest.Eventually(t, "100 handled and 2 parked", func() bool {
				for i, p := range running {
					select {
					case <-p.Exited():
						running[i] = start()
					default:
					}
				}
				if m, ok, _ := other.Get("mortal.error", true); ok {
					parked = append(parked, string(m.Body))
					if !strings.Contains(string(m.Body), "killer") || !strings.Contains(fmt.Sprint(m.Headers["nijn-error"]), "process died") {
						t.Fatalf("parked %s with the cause %q; want only killers, parked as such", m.Body, m.Headers["nijn-error"])
					}
				}
				handled := map[string]bool{}
				for _, p := range all {
					for _, match := range handledLine.FindAllStringSubmatch(p.Output(), -1) {
						handled[match[1]] = true
					}
				}
				return len(handled) == 100 && len(parked) == 2
			})
			if deaths := len(all) - instances; deaths > 10 {
				t.Errorf("2 killers caused %d deaths, want at most 5 each", deaths)
			}
		})
	}
}

type busy struct {
	_   listener.Queue `queue:"busy" retry:"none"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *busy) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "busy", n.Text) }

// Slow handlers leave a stopping host with fetched messages to give back; quick ones, with acks in flight.
func TestRestartsCostNoAttemptAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name   string
		events int
		work   time.Duration
	}{{"slow", 100, 20 * time.Millisecond}, {"quick", 6000, 0}} {
		t.Run(tc.name, func(t *testing.T) {
			url := rabbittest.URL(t)
			var mu sync.Mutex
			var got []int
			s := newSpy(t, func(c call) error {
				time.Sleep(tc.work)
				n, _ := strconv.Atoi(c.text)
				mu.Lock()
				defer mu.Unlock()
				got = append(got, n)
				hosttest.Equal(t, "attempt", c.Attempt, 1)
				return nil
			})
			s.calls = make(chan call, 2*tc.events)
			count := func() int { mu.Lock(); defer mu.Unlock(); return len(got) }

			h, _ := startAt(t, url, serve[busy](s))
			hosttest.Must(t, h.Close())
			sender, _ := startAt(t, url, hostbuilder.New())
			events, want := make([]publisher.Message, tc.events), make([]int, tc.events)
			for i := range events {
				events[i], want[i] = noted{Text: strconv.Itoa(i)}, i
			}
			hosttest.Must(t, sender.Publisher().Publish(t.Context(), events...))

			restarts := 0
			for ; count() < tc.events; restarts++ {
				// A new consumer fetches little, so each run gets far enough for its prefetch to grow.
				goal := min(count()+tc.events/20, tc.events)
				h, _ := startAt(t, url, serve[busy](s).WithShutdownTimeout(600*time.Millisecond))
				hosttest.Eventually(t, "progress", func() bool { return count() >= goal })
				hosttest.Must(t, h.Close())
			}
			if restarts < 2 {
				t.Errorf("it took %d runs, so none was stopped under load", restarts)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("handled %d events in %d runs, want each of %d once", len(got), restarts, tc.events)
			}
			other := otherClient(t, url)
			for _, queue := range []string{"busy", "busy.quarantine", "busy.error"} {
				awaitLength(t, other, queue, 0)
			}
		})
	}
}

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

var (
	long = flag.Bool("long", false, "run the long form: 100,000 events, a cluster, a backlog of a million, and 20,000 transfers")
	seed = flag.Uint64("seed", 1, "picks the order, the moments and the victims of the faults")
)

// allowance is how long after its deadline a busy machine may take to wake a caller.
const allowance = 250 * time.Millisecond

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

type scenario struct {
	name   string
	nodes  func(testing.TB) []*rabbittest.Node
	events int // at least this many are confirmed
	rate   int // events a second
	faults []fault
}

func scenarios() []scenario {
	oneNode := func(t testing.TB) []*rabbittest.Node {
		return []*rabbittest.Node{rabbittest.New(t, rabbittest.Options{})}
	}
	common := []fault{cutService, cutCaller, cutAll, killService, stopService}
	if !*long {
		return []scenario{{"node", oneNode, 4000, 800, append(common, killBroker)}}
	}
	return []scenario{
		{"node", oneNode, 100_000, 3000, append(slices.Repeat(common, 4), silenceService, killBroker, killBroker)},
		{"cluster", rabbittest.NewCluster, 100_000, 2500, append(slices.Repeat(common, 2), killLeader, killLeader)},
	}
}

// run is one scenario under way.
type run struct {
	*stage
	random   *rand.Rand
	nodes    []*rabbittest.Node
	services []*actor
	caller   *actor
	declared time.Time
	rounds   int
}

func TestChaos(t *testing.T) {
	for _, sc := range scenarios() {
		t.Run(sc.name, func(t *testing.T) {
			t.Logf("seed %d", *seed)
			r := &run{stage: newStage(t), random: rand.New(rand.NewPCG(*seed, 0)), nodes: sc.nodes(t)}
			if len(r.nodes) > 1 {
				t.Run("stream with no local replica", func(t *testing.T) { readStreamFromAnotherNode(t, r.nodes) })
			}
			for i := range 3 {
				r.services = append(r.services, r.start("service", newRoute(t, r.nodes, i)))
			}
			r.declared = time.Now()
			r.caller = r.start("caller", newRoute(t, r.nodes, 0), "-rate", fmt.Sprint(sc.rate))

			// Channels open on first use, so the starting counts follow some traffic.
			r.underLoad(r.awaitTraffic)
			r.await("the first events", func() bool { return r.unhandled == 0 })
			start := r.census()

			r.underLoad(func() { r.inflict(sc, r.awaitTraffic) })
			r.checkLedger()
			r.checkLeaks(start)
		})
	}
}

func (r *run) underLoad(do func()) {
	r.caller.Signal(toggleSignal)
	do()
	r.caller.Signal(toggleSignal)
	r.rounds++
	r.caller.Expect(fmt.Sprintf(`paused %d\.`, r.rounds))
}

// inflict spreads the faults over the events. Traffic is seen right before and
// after each, so none falls on an idle system.
func (r *run) inflict(sc scenario, awaitTraffic func()) {
	confirms := func() int { return r.count[confirmed] }
	share := sc.events / len(sc.faults)
	for i, pick := range r.random.Perm(len(sc.faults)) {
		r.awaitCount("confirms", confirms, i*share+r.random.IntN(share))
		awaitTraffic()
		f, began, at, duplicates := sc.faults[pick], time.Now(), confirms(), r.duplicates
		f.strike(r)
		awaitTraffic()
		r.t.Logf("at event %d, %s: all at work after %v, %d duplicates",
			at, f.name, time.Since(began).Round(time.Millisecond), r.duplicates-duplicates)
	}
	r.awaitCount("confirms", confirms, sc.events)
}

// awaitTraffic returns once every actor has done each of its jobs for a message sent from now on.
func (r *run) awaitTraffic() {
	r.t.Helper()
	now := time.Now()
	r.await("a confirm and a reply", func() bool { return r.did(r.caller, now, confirmed, answered) })
	for _, s := range r.services {
		r.await(fmt.Sprint("events and calls to reach service ", s.PID()), func() bool { return r.did(s, now, handled, failedOnce, served) })
	}
}

func (r *run) checkLedger() {
	// Duplicates may still be queued when every event has been handled.
	var parked, waiting int
	if !r.eventually(func() bool { parked, waiting = r.queued(); return waiting == 0 && r.unhandled <= parked }) {
		r.t.Errorf("%d confirmed events are unhandled, with %d messages parked and %d queued", r.unhandled, parked, waiting)
	}
	must(r.t, r.update())
	r.t.Logf("events: %d confirmed, %d not confirmed, %d failed once, %d lost, %d parked, %d duplicates",
		r.count[confirmed], r.count[unconfirmed], r.count[failedOnce], max(0, r.unhandled-parked), parked, r.duplicates)
	r.t.Logf("calls: %d answered, %d failed, %d wrong, %d late, %d run twice; the longest took %v of its %v",
		r.count[answered], r.count[unanswered], r.count[wrong], r.late, r.reruns, r.longest.Round(time.Millisecond), callDeadline)
	if parked > 0 {
		r.t.Errorf("%d messages are parked, though none fails twice or kills its process", parked)
	}
	if r.count[wrong] > 0 {
		r.t.Errorf("%d calls got a wrong reply", r.count[wrong])
	}
	if r.late > 0 {
		r.t.Errorf("%d calls returned over %v after their deadline", r.late, allowance)
	}
}

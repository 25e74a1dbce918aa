package combination

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// These draws have each queue type once, and every fault.
const (
	defaultSeed  = 45
	defaultDraws = 11
)

var (
	draws     = flag.Int("draws", defaultDraws, "how many draws to play")
	firstSeed = flag.Uint64("seed", defaultSeed, "the seed of the first draw; the others count on from it")
	queueName = flag.String("queue", "", "draw only the queue types that have this in their name")
	together  = flag.Int("together", 6, "how many draws to play at a time")
	released  = flag.Bool("released", false, "on RabbitMQ, run the actor that is built from the released commit")
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "combination-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := rabbittest.Main(m)
	sharedPostgres.stop()
	_ = os.RemoveAll(buildDir)
	os.Exit(code)
}

func TestDrawsOnRabbitMQ(t *testing.T) {
	actor := currentActor
	if *released {
		actor = releasedActor
	}
	program := actor(t)
	on := func(node *rabbittest.Node, server *postgres, d draw) subtest {
		return play(d, server, func(t *testing.T) broker { return newRabbit(t, node, d.setup, program) })
	}

	// Draws that kill a server take turns on a private one, beside the others.
	// Those that kill the broker have a private database too, since some kill both.
	var sharing, killingBroker, killingDatabase []subtest
	var privateNode *rabbittest.Node
	besidePrivateNode, privateServer := privatePostgres(t), privatePostgres(t)
	all := drawAll(t, faultTypes)
	if *draws == defaultDraws && *queueName == "" && !*released {
		all = append(all, everyKill())
	}
	for _, d := range all {
		switch {
		case d.killsBroker():
			if privateNode == nil {
				privateNode = rabbittest.New(t, rabbittest.Options{})
			}
			killingBroker = append(killingBroker, on(privateNode, besidePrivateNode, d))
		case d.killsDatabase():
			killingDatabase = append(killingDatabase, on(rabbittest.Shared(t), privateServer, d))
		default:
			sharing = append(sharing, on(rabbittest.Shared(t), sharedPostgres, d))
		}
	}
	var killing sync.WaitGroup
	killing.Go(func() { runAll(t, 1, killingBroker) })
	killing.Go(func() { runAll(t, 1, killingDatabase) })
	runAll(t, *together, sharing)
	killing.Wait()
}

func TestDrawsOnTestbus(t *testing.T) {
	var sharing, killingDatabase []subtest
	privateServer := privatePostgres(t)
	for _, d := range drawAll(t, testbusFaultTypes()) {
		d.deliveryLimit = false // the test bus has no policies
		newBroker := func(t *testing.T) broker { return newMemory(t, d.setup) }
		if d.killsDatabase() {
			killingDatabase = append(killingDatabase, play(d, privateServer, newBroker))
		} else {
			sharing = append(sharing, play(d, sharedPostgres, newBroker))
		}
	}
	var killing sync.WaitGroup
	killing.Go(func() { runAll(t, 1, killingDatabase) })
	runAll(t, 4**together, sharing) // these mostly sleep
	killing.Wait()
}

// drawAll passes over the seeds whose queue type the flag -queue leaves out.
func drawAll(t *testing.T, types []faultType) (all []draw) {
	wanted := func(q queueType) bool { return strings.Contains(q.name, *queueName) }
	if !slices.ContainsFunc(queueTypes, wanted) {
		t.Fatalf("no queue type has %q in its name", *queueName)
	}
	for seed := *firstSeed; len(all) < *draws; seed++ {
		d := newDraw(seed, types)
		if !*released {
			d = d.withFeatures()
		}
		if wanted(d.queueType) {
			all = append(all, d)
		}
	}
	return all
}

func play(d draw, server *postgres, newBroker func(*testing.T) broker) subtest {
	return subtest{fmt.Sprintf("%d-%s", d.seed, d.name), func(t *testing.T) {
		test, _, _ := strings.Cut(t.Name(), "/")
		repeat := fmt.Sprintf("%s -seed %d -draws 1 -released=%t", test, d.seed, *released)
		if d.name == everyKill().name {
			repeat = t.Name()
		}
		t.Logf("%v\nrepeat: go test ./internal/dev/combination -run %s", d, repeat)
		s := newStage(t, newBroker(t), server, d)
		for _, f := range d.faults {
			f.play(s, f)
		}
		s.finish()
		s.judge(rules)
	}}
}

type subtest struct {
	name string
	run  func(*testing.T)
}

// runAll runs some subtests at a time. They mostly wait, so t.Parallel's one for each core is too few.
func runAll(t *testing.T, atOnce int, all []subtest) {
	var running sync.WaitGroup
	slots := make(chan struct{}, max(atOnce, 1))
	for _, sub := range all {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(sub.name, sub.run)
		})
	}
	running.Wait()
}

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

const (
	defaultSeed  = 1
	defaultDraws = 54
)

var (
	draws     = flag.Int("draws", defaultDraws, "how many draws to play")
	firstSeed = flag.Uint64("seed", defaultSeed, "the seed of the first draw; the others count on from it")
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
	_ = os.RemoveAll(buildDir)
	os.Exit(code)
}

func TestDrawsOnRabbitMQ(t *testing.T) {
	actor := currentActor
	if *released {
		actor = releasedActor
	}
	program := actor(t)
	on := func(node *rabbittest.Node, d draw) subtest {
		return play(d, func(t *testing.T) broker { return newRabbit(t, node, d.setup, program) })
	}

	// Draws that kill the broker take turns on one private node, beside the others.
	var sharing, killing []subtest
	var private *rabbittest.Node
	for _, d := range drawAll(faultTypes) {
		if !d.killsBroker() {
			sharing = append(sharing, on(rabbittest.Shared(t), d))
			continue
		}
		if private == nil {
			private = rabbittest.New(t, rabbittest.Options{})
		}
		killing = append(killing, on(private, d))
	}
	var both sync.WaitGroup
	both.Go(func() { runAll(t, 1, killing) })
	runAll(t, *together, sharing)
	both.Wait()
}

func TestDrawsOnTestbus(t *testing.T) {
	var all []subtest
	for _, d := range drawAll(slices.DeleteFunc(slices.Clone(faultTypes), func(f faultType) bool { return !f.onTestbus })) {
		d.deliveryLimit = false // the test bus has no policies
		all = append(all, play(d, func(t *testing.T) broker { return newMemory(t, d.setup) }))
	}
	runAll(t, 4**together, all) // these mostly sleep
}

func drawAll(types []faultType) (all []draw) {
	for i := range uint64(*draws) {
		all = append(all, newDraw(*firstSeed+i, types))
	}
	return all
}

func play(d draw, newBroker func(*testing.T) broker) subtest {
	return subtest{fmt.Sprintf("%d-%s", d.seed, d.name), func(t *testing.T) {
		test, _, _ := strings.Cut(t.Name(), "/")
		t.Logf("%v\nrepeat: go test ./internal/dev/combination -run %s -seed %d -draws 1 -released=%t", d, test, d.seed, *released)
		s := newStage(t, newBroker(t), d)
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

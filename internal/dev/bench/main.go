// Command bench times nijn beside hand-written amqp091-go, Watermill and
// gocloud.dev, on a private RabbitMQ node, and prints a Markdown table.
//
//	go run -C internal/dev/bench .
//
// It is a module of its own, so that nijn's users do not depend on its peers.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	p := plan{workloads: workloads, contenders: contenders, progress: os.Stderr}
	chooseFlag("workloads", &p.workloads, longWorkloads, func(w workload) string { return w.name })
	chooseFlag("contenders", &p.contenders, nil, func(c contender) string { return c.name })
	s := survey{paths: paths, progress: os.Stderr}
	wide := flag.Bool("wide", false, "time nijn alone, on each of the paths")
	chooseFlag("paths", &s.paths, nil, func(p path) string { return p.name })
	relay := flag.Bool("outbox", false, "time the outbox's relay beside Watermill's SQL forwarder, on a private PostgreSQL")
	scheduled := flag.Bool("schedule", false, "time scheduled messages beside River, on a private PostgreSQL")
	flag.IntVar(&p.rounds, "rounds", 3, "how many times each contender runs each workload")
	flag.Float64Var(&p.scale, "scale", 1, "multiplies each workload's number of messages")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`, with the labels workload and contender")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help for the flags", flag.Arg(0))
	case !*wide && len(s.paths) != len(paths):
		return errors.New("-paths chooses among the rows of -wide; add -wide")
	case *relay && *scheduled, (*relay || *scheduled) && (*wide || len(p.workloads) != len(workloads) || len(p.contenders) != len(contenders)):
		return errors.New("-outbox and -schedule each have their own workloads and contenders; give one only -rounds and -scale")
	case p.rounds < 1:
		return fmt.Errorf("-rounds is %d; give 1 or more", p.rounds)
	case !(p.scale > 0 && p.scale <= 100):
		return fmt.Errorf("-scale is %v; give a number above 0, up to 100", p.scale)
	}

	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	node, err := rabbittest.Start(ctx, rabbittest.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Stop()) }()
	if *wide {
		s.node, s.scale = node, p.scale
		findings, err := s.run(ctx)
		fmt.Print(wideTable(findings)) // what came before a failure still holds
		return err
	}
	b, err := dialBroker(node.URL())
	if err != nil {
		return err
	}
	defer b.conn.Close()
	if *relay {
		return compareOutboxes(ctx, p, b)
	}
	if *scheduled {
		return compareSchedulers(ctx, p, b)
	}

	results, err := p.run(ctx, b)
	if err != nil {
		return err
	}
	_, err = fmt.Print(caption(p, b), "\n", table(results), "\n", verdicts(results))
	return err
}

// chooseFlag defines a flag that replaces a list with the entries that it names, from the list or the extras.
func chooseFlag[T any](flagName string, list *[]T, extras []T, name func(T) string) {
	byName := map[string]T{}
	var usual []string
	for i, item := range slices.Concat(*list, extras) {
		byName[name(item)] = item
		if i < len(*list) {
			usual = append(usual, name(item))
		}
	}
	known := strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
	flag.Func(flagName, "`names` with commas between, from "+known+" (default "+strings.Join(usual, ",")+")", func(value string) error {
		*list = nil
		for wanted := range strings.SplitSeq(value, ",") {
			item, ok := byName[strings.ToLower(strings.TrimSpace(wanted))]
			if !ok {
				return fmt.Errorf("%q is unknown; choose from %s", wanted, known)
			}
			*list = append(*list, item)
		}
		return nil
	})
}

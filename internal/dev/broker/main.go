// Command broker runs a throwaway RabbitMQ for development, until Ctrl-C.
// It listens on loopback only, and its data is removed when it stops.
//
//	go run ./internal/dev/broker [-port 5672] [-test-env]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func main() {
	port := flag.Int("port", 5672, "AMQP port; 0 picks a free one")
	testEnv := flag.Bool("test-env", false, "print the line that makes go test use this broker")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*port, *testEnv); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(port int, testEnv bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Fprintln(os.Stderr, "Starting RabbitMQ...")
	node, err := rabbittest.Start(ctx, rabbittest.Options{Port: port})
	if err != nil {
		return err
	}
	if testEnv {
		fmt.Printf("export %s='%s'\n", rabbittest.NodeVariable, strings.ReplaceAll(node.Describe(), "'", `'\''`))
	} else {
		// A URL with no user means guest.
		fmt.Printf("export NIJN_URL=amqp://%s/\n", node.Addr())
	}
	fmt.Fprintf(os.Stderr, "Management: %s (RabbitMQ's default guest account)\nCtrl-C stops the broker and removes its data.\n", node.ManagementURL())
	<-ctx.Done()
	return node.Stop()
}

// Command nijn shows, checks and repairs services that run on nijn.
//
// It reads the NIJN_* variables and the config file that a service reads, and
// needs no broker plugin. Run "nijn help", or see docs/tool.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // vet knows each zone that a service with the outbox knows

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/cmd/nijn/internal/contracts"
	"github.com/nijn/nijn/cmd/nijn/internal/deploy"
	"github.com/nijn/nijn/cmd/nijn/internal/live"
	"github.com/nijn/nijn/cmd/nijn/internal/vet"
)

var groups = []cli.Group{
	live.Commands,
	contracts.Commands,
	vet.Commands,
	deploy.Commands,
}

func main() {
	vet.ServeGoVet(os.Args[1:])
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr, groups...))
}

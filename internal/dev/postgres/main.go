// Command postgres runs a program beside a throwaway PostgreSQL, whose address
// the program finds in DATABASE_URL. The data is removed when the program ends.
//
//	go run ./internal/dev/postgres go run ./examples/shop
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/nijn/nijn/internal/dev/pgtest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("name the program to run, as in: go run ./internal/dev/postgres go run ./examples/shop")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Fprintln(os.Stderr, "Starting a throwaway PostgreSQL...")
	server, err := pgtest.Start(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()

	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "DATABASE_URL="+server.URL())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// go run does not pass signals on to its program, so signal the group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	if err := cmd.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}

// Command test runs the project's tests under -race against a private RabbitMQ
// node, which it installs if needed, starts and stops.
//
//	go run ./internal/dev/test [go test flags] [packages]
//
// With no packages it tests every module in the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code, err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = max(code, 1)
	}
	os.Exit(code)
}

// run returns the highest exit code of go test. A failing module does not keep
// the next one from running.
func run(ctx context.Context, args []string) (code int, err error) {
	gomod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return 0, fmt.Errorf("go env GOMOD: %w", err)
	}
	if filepath.Base(strings.TrimSpace(string(gomod))) != "go.mod" {
		return 0, errors.New("no go.mod here; run this from the nijn checkout")
	}
	modules, err := findModules(filepath.Dir(string(gomod)))
	if err != nil {
		return 0, err
	}
	jobs, err := plan(modules, args)
	if err != nil {
		return 0, err
	}

	// Interrupted tests skip their cleanups, so give them a directory we remove.
	tmp, err := os.MkdirTemp("", "nijn-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tmp)) }()
	// Under root, PostgreSQL runs as another user, who has to reach its folder.
	if err := os.Chmod(tmp, 0o711); err != nil {
		return 0, err
	}

	node, err := rabbittest.Start(ctx, rabbittest.Options{})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, node.Stop()) }()

	env := environment(node, tmp)
	for _, j := range jobs {
		var failed *exec.ExitError
		switch err := goTest(ctx, j, env); {
		case ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case errors.As(err, &failed):
			code = max(code, failed.ExitCode(), 1)
		case err != nil:
			return 0, err
		}
	}
	return code, nil
}

func goTest(ctx context.Context, j job, env []string) error {
	cmd := exec.CommandContext(ctx, "go", append([]string{"test"}, j.args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = j.dir, env, os.Stdout, os.Stderr
	// go test does not pass signals on to test binaries, so signal the group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	return cmd.Run()
}

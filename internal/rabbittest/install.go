package rabbittest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	serverVariable = "RABBITTEST_SERVER"

	// Debian's wrapper switches to the rabbitmq user and to the system's data.
	debianWrapper = "/usr/sbin/rabbitmq-server"
	debianServer  = "/usr/lib/rabbitmq/bin/rabbitmq-server"
)

// aptScript installs the Debian package without leaving a broker running, now
// or after a reboot. policy-rc.d is how Debian lets one forbid service starts.
const aptScript = `set -e
policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
fi
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends rabbitmq-server
if command -v systemctl >/dev/null; then
	systemctl disable rabbitmq-server.service epmd.socket epmd.service || true
fi
`

// findServer returns the path of a rabbitmq-server script, installing one if needed.
func findServer(ctx context.Context) (string, error) {
	if chosen := os.Getenv(serverVariable); chosen != "" {
		path, err := lookServer(chosen)
		if err != nil {
			return "", fmt.Errorf("%s must be the path of a rabbitmq-server script: %w", serverVariable, err)
		}
		return path, nil
	}
	if path, err := lookServer("rabbitmq-server"); err == nil {
		return path, nil
	}
	path, err := install(ctx)
	if err != nil {
		return "", fmt.Errorf("RabbitMQ is not on PATH and could not be installed. "+
			"Install it (https://www.rabbitmq.com/docs/download) or micromamba, "+
			"or set %s to a rabbitmq-server script.\n%w", serverVariable, err)
	}
	return path, nil
}

func lookServer(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	if path == debianWrapper || path == "/sbin/rabbitmq-server" {
		if direct, err := exec.LookPath(debianServer); err == nil {
			return direct, nil
		}
	}
	return filepath.Abs(path)
}

func install(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "nijn", "rabbitmq")
	// go test runs packages side by side, and each may get here.
	held, err := lock(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer held.Close()

	path, condaErr := fromConda(ctx, prefix)
	if condaErr == nil {
		return path, nil
	}
	if err := fromDebian(ctx); err != nil {
		return "", errors.Join(fmt.Errorf("conda-forge: %w", condaErr), fmt.Errorf("apt: %w", err))
	}
	return debianServer, nil
}

func fromConda(ctx context.Context, prefix string) (string, error) {
	server := filepath.Join(prefix, "lib", "rabbitmq", "sbin", "rabbitmq-server")
	done := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(done); err == nil {
		return server, nil
	}
	// micromamba refuses the remains of an interrupted install.
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	if err := runInstaller(ctx, "conda-forge", "micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "rabbitmq-server"); err != nil {
		return "", err
	}
	return server, os.WriteFile(done, nil, 0o644)
}

func fromDebian(ctx context.Context) error {
	if _, err := os.Stat(debianServer); err == nil {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	command := []string{"sh", "-c", aptScript}
	if os.Geteuid() != 0 {
		command = append([]string{"sudo", "-n"}, command...)
	}
	return runInstaller(ctx, "apt", command...)
}

func runInstaller(ctx context.Context, source string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	if cmd.Err != nil {
		return cmd.Err
	}
	// SIGTERM lets an interrupted installer tidy up.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	fmt.Fprintf(os.Stderr, "Installing RabbitMQ from %s. This happens once.\n", source)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// lock takes a lock that other processes see. Closing the file releases it.
func lock(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(20 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}

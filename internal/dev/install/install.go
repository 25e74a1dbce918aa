// Package install finds the server programs that tests need, and installs the
// missing ones from conda-forge, or else from Debian. It starts nothing.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Program says where a server can be had.
type Program struct {
	Name     string // for people; in lower case, also its folder in the user's cache
	Command  string // on PATH
	Variable string // an environment variable that overrides the search
	Download string // a page that tells how to install it

	CondaPackage string // empty if conda-forge has none
	CondaPath    string // within the conda environment

	DebianPackage string
	DebianPath    string   // a * stands for a version
	DebianUnits   []string // the systemd units that would start it at boot

	// RefusesRoot makes root install it in /var/cache, where another user can run it.
	RefusesRoot bool
}

// aptScript installs the Debian package $1 without leaving a server running, now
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
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$1"
shift
if command -v systemctl >/dev/null; then
	systemctl disable "$@" || true
fi
`

// Find returns the program's absolute path, installing it if needed.
func (p Program) Find(ctx context.Context) (string, error) {
	if chosen := os.Getenv(p.Variable); chosen != "" {
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("%s must be the path of a %s program: %w", p.Variable, p.Command, err)
		}
		return filepath.Abs(path)
	}
	if path, err := exec.LookPath(p.Command); err == nil {
		return filepath.Abs(path)
	}
	if path, err := p.onDebian(); err == nil {
		return path, nil
	}
	path, err := p.install(ctx)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH and could not be installed. Install it (%s) or micromamba, or set %s to a %s program.\n%w",
			p.Name, p.Download, p.Variable, p.Command, err)
	}
	return path, nil
}

func (p Program) install(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	aptLock := filepath.Join(cache, "nijn", "apt.lock")
	if p.RefusesRoot && os.Geteuid() == 0 {
		cache = "/var/cache"
	}
	prefix := filepath.Join(cache, "nijn", strings.ToLower(p.Name))
	// go test runs packages side by side, and each may get here.
	held, err := lock(ctx, prefix+".lock")
	if err != nil {
		return "", err
	}
	defer held.Close()

	condaErr := p.fromConda(ctx, prefix)
	if condaErr == nil {
		return filepath.Join(prefix, p.CondaPath), nil
	}
	if err := p.fromDebian(ctx, aptLock); err != nil {
		return "", errors.Join(fmt.Errorf("conda-forge: %w", condaErr), fmt.Errorf("apt: %w", err))
	}
	return p.onDebian()
}

// onDebian returns the installed package's program, which need not be on PATH.
func (p Program) onDebian() (string, error) {
	found, _ := filepath.Glob(p.DebianPath) // the pattern is a constant
	if len(found) == 0 {
		return "", fmt.Errorf("there is no %s", p.DebianPath)
	}
	return found[len(found)-1], nil
}

func (p Program) fromConda(ctx context.Context, prefix string) error {
	if p.CondaPackage == "" {
		return errors.New("it has no such package")
	}
	done := filepath.Join(prefix, ".installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	// micromamba refuses the remains of an interrupted install.
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := p.run(ctx, "conda-forge", "micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", p.CondaPackage); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o644)
}

func (p Program) fromDebian(ctx context.Context, lockPath string) error {
	if _, err := p.onDebian(); err == nil {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	// apt fails, and does not wait, while it installs another program.
	held, err := lock(ctx, lockPath)
	if err != nil {
		return err
	}
	defer held.Close()
	command := append([]string{"sh", "-c", aptScript, "sh", p.DebianPackage}, p.DebianUnits...)
	if os.Geteuid() != 0 {
		command = append([]string{"sudo", "-n"}, command...)
	}
	return p.run(ctx, "apt", command...)
}

func (p Program) run(ctx context.Context, source string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	if cmd.Err != nil {
		return cmd.Err
	}
	// SIGTERM lets an interrupted installer tidy up.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	fmt.Fprintf(os.Stderr, "Installing %s from %s. This happens once.\n", p.Name, source)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

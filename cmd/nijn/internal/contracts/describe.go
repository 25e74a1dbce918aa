package contracts

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/model/description"
)

const (
	builderPackage = "github.com/nijn/nijn/host/hostbuilder"
	initTimeout    = 30 * time.Second
)

// lastInit joins the user's package, so its imports have names that the package will not have declared.
const lastInit = `package main

import (
	nijnDescribeOS "os"

	nijnDescribeBuilder %q
)

func init() {
	d, err := nijnDescribeBuilder.UseConventions().Describe()
	if err == nil {
		var text []byte
		if text, err = d.JSON(); err == nil {
			err = nijnDescribeOS.WriteFile(%q, text, 0o600)
		}
	}
	if err != nil {
		nijnDescribeOS.Stderr.WriteString(err.Error() + "\n")
		nijnDescribeOS.Exit(1)
	}
	nijnDescribeOS.Exit(0)
}
`

func describeCommand(env *cli.Env) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "describe PACKAGE",
		Short: "Write a service's description as JSON, with no broker",
		Long: `Write what a service handles, sends and declares as JSON, with no broker.

The main package is built with the go command, and its init functions run; main does not.
So registered listeners, NIJN_* variables and the file in NIJN_CONFIG are seen.
Listeners, topology, routes and settings given to a builder inside main are NOT seen:
for such a service, call Describe on that builder.`,
		Example: "  nijn describe ./cmd/billing > billing.json\n  NIJN_CONFIG=nijn.yaml nijn describe ./cmd/server --name shop > shop.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env.Notef("Building %q. What main gives to its builder is not seen; NIJN_* and the file in NIJN_CONFIG are.", args[0])
			s, err := describe(cmd.Context(), env, args[0])
			if err != nil {
				return fmt.Errorf("describe %s: %w", args[0], err)
			}
			s.Name = cmp.Or(strings.TrimSpace(name), s.Name)
			return env.PrintJSON(s)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the service's name (default: the last part of the package's path)")
	return cmd
}

func describe(ctx context.Context, env *cli.Env, pkg string) (*description.Service, error) {
	added, err := lastFile(ctx, pkg)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "nijn-describe")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	source, overlay := filepath.Join(dir, "init.go"), filepath.Join(dir, "overlay.json")
	program, result := filepath.Join(dir, "service.exe"), filepath.Join(dir, "description.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {added: source}})
	if err := errors.Join(err, os.WriteFile(overlay, replace, 0o600), os.WriteFile(source, fmt.Appendf(nil, lastInit, builderPackage, result), 0o600)); err != nil {
		return nil, err
	}
	if _, err := runGo(ctx, "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", program, "--", pkg); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, initTimeout)
	defer cancel()
	run := exec.CommandContext(ctx, program) //nolint:gosec // the user's own program
	run.Stdout, run.Stderr, run.WaitDelay = env.Err, env.Err, time.Second
	switch err := run.Run(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("its init functions did not end in %v; move what waits into main", initTimeout)
	case err != nil:
		return nil, fmt.Errorf("it failed before main, for the reason above: %w", err)
	}
	if _, err := os.Stat(result); err != nil {
		return nil, errors.New("an init function ended the program; move that call into main")
	}
	return description.Read(result)
}

// lastFile returns a path in the main package pkg that sorts behind its files, as inits run in that order.
func lastFile(ctx context.Context, pkg string) (string, error) {
	out, err := runGo(ctx, "list", "-json=Name,Dir,GoFiles,CgoFiles,Deps", "--", pkg)
	if err != nil {
		return "", err
	}
	var p struct {
		Name, Dir               string
		GoFiles, CgoFiles, Deps []string
	}
	switch err := json.Unmarshal(out, &p); {
	case err != nil || strings.HasSuffix(pkg, ".go"):
		return "", errors.New("it is not one package; name the folder of one service, such as ./cmd/billing")
	case p.Name != "main" || len(p.GoFiles)+len(p.CgoFiles) == 0:
		return "", errors.New("it is not a main package; name the folder that holds the service's func main")
	case !slices.Contains(p.Deps, builderPackage):
		return "", errors.New("it is not a nijn service, as it does not import hostbuilder")
	}
	return filepath.Join(p.Dir, slices.Max(slices.Concat(p.GoFiles, p.CgoFiles))+".nijn.go"), nil
}

func runGo(ctx context.Context, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...) //nolint:gosec // the package comes after --
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return out, nil
}

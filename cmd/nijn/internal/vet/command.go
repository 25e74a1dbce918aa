package vet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/analysis/unitchecker"
	"golang.org/x/tools/go/packages"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

// ServeGoVet runs the analyzer and exits, if args are those that go vet gives its tool.
func ServeGoVet(args []string) {
	if len(args) == 0 {
		return
	}
	last := args[len(args)-1]
	if args[0] == "-V=full" || args[0] == "-flags" || strings.HasSuffix(last, "vet.cfg") {
		unitchecker.Main(Analyzer)
	}
}

// Commands returns nijn vet.
func Commands(env *cli.Env) []*cobra.Command {
	var buildTags string
	cmd := &cobra.Command{
		Use:   "vet [PACKAGE...]",
		Short: "Find mistakes in listeners and messages, without running them",
		Long: `Report the mistakes in tags, patterns and signatures that a host reports at start,
and each message that is sent without a Sends marker. It needs the go command, and no broker.`,
		Example: `  nijn vet ./...
  go vet -vettool=$(which nijn) -fix ./...   # adds the missing Sends markers`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			found, err := analyze(cmd.Context(), buildTags, patterns)
			if err != nil {
				return err
			}
			if env.JSON {
				err = env.PrintJSON(found)
			} else {
				for _, f := range found {
					fmt.Fprintf(env.Out, "%s:%d:%d: %s\n", cli.Safe(f.File), f.Line, f.Column, f.Message)
				}
			}
			if err == nil && len(found) > 0 {
				return cli.ErrFindings
			}
			return err
		},
	}
	cmd.Flags().StringVar(&buildTags, "tags", "", "build tags, with commas")
	return []*cobra.Command{cmd}
}

type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func analyze(ctx context.Context, buildTags string, patterns []string) ([]finding, error) {
	config := &packages.Config{Context: ctx, Mode: packages.LoadSyntax, Tests: true}
	if buildTags != "" {
		config.BuildFlags = []string{"-tags=" + buildTags}
	}
	loaded, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, fmt.Errorf("load packages: %w", err)
	}
	if len(loaded) == 0 {
		return nil, cli.Usagef("no Go package matches %q; run it inside a module, such as nijn vet ./...", patterns)
	}
	for p := range packages.Postorder(loaded) {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("package %s has to compile first: %w", p.ID, p.Errors[0])
		}
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{Analyzer}, loaded, nil)
	if err != nil {
		return nil, err
	}
	found := []finding{}
	for _, action := range graph.Roots {
		err = errors.Join(err, action.Err)
		for _, d := range action.Diagnostics {
			at := action.Package.Fset.Position(d.Pos)
			found = append(found, finding{at.Filename, at.Line, at.Column, d.Message})
		}
	}
	slices.SortFunc(found, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(found), err // a package with tests is loaded twice
}

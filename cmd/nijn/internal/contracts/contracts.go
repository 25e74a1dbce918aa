// Package contracts holds the commands that write and read service
// descriptions: describe, check, asyncapi and map. None touches a broker.
package contracts

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/model/description"
)

// Commands returns describe, check, asyncapi and map.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{describeCommand(env), checkCommand(env), asyncAPICommand(env), mapCommand(env)}
}

func checkCommand(env *cli.Env) *cobra.Command {
	var against []string
	cmd := &cobra.Command{
		Use:   "check DESCRIPTION...",
		Short: "Find where services disagree, or where a change breaks a contract",
		Long: `Find a command or task that nobody serves, a subscription that nobody publishes to,
an event that would be parked, a field whose type differs between the sides, and an
error that a caller does not know. Give the descriptions of all services together.

With --against, find only what breaks since an older description of the same service.
The exit code is 1 if there are findings.`,
		Example: "  nijn check billing.json shop.json\n  nijn check billing.json --against released/billing.json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			found, err := checkFiles(paths, against)
			if err != nil {
				return err
			}
			err = env.Print(struct{ Findings findings }{found}, func(w io.Writer) {
				for _, f := range found {
					fmt.Fprintf(w, "%s: %s\n  fix: %s\n", cli.Safe(f.Service), cli.Safe(f.Cause), cli.Safe(f.Fix))
				}
				fmt.Fprintf(w, "Findings: %d\n", len(found))
			})
			if err == nil && len(found) > 0 {
				return cli.ErrFindings
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&against, "against", nil, "an older description `file` of one of the services; may be repeated")
	return cmd
}

func checkFiles(paths, against []string) (findings, error) {
	services, err := readAll(paths)
	if err != nil {
		return nil, err
	}
	if len(against) == 0 {
		return check(services), nil
	}
	older, err := readAll(against)
	if err != nil {
		return nil, err
	}
	byName := map[string]*description.Service{}
	for _, s := range services {
		byName[s.Name] = s
	}
	found := findings{}
	for i, old := range older {
		if byName[old.Name] == nil {
			return nil, cli.Usagef("%q describes the service %q, and no newer description has that name; give one that does", against[i], old.Name)
		}
		found.breaking(old, byName[old.Name])
	}
	return found.distinct(), nil
}

func asyncAPICommand(env *cli.Env) *cobra.Command {
	var version string
	cmd := &cobra.Command{
		Use:     "asyncapi DESCRIPTION",
		Short:   "Write a service's AsyncAPI 3 document, in JSON",
		Example: "  nijn asyncapi billing.json --api-version 1.4.0 > asyncapi.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			s, err := description.Read(paths[0])
			if err != nil {
				return err
			}
			return env.PrintJSON(asyncAPI(s, version))
		},
	}
	cmd.Flags().StringVar(&version, "api-version", "0.0.0", "the version of your service, for the document's info")
	return cmd
}

func mapCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "map DESCRIPTION...",
		Short:   "Draw services, topics and queues as a Mermaid flowchart",
		Example: "  nijn map billing.json shop.json > system.mmd",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error {
			services, err := readAll(paths)
			if err != nil {
				return err
			}
			g := draw(services)
			return env.Print(g, g.mermaid)
		},
	}
}

func readAll(paths []string) ([]*description.Service, error) {
	var services []*description.Service
	from := map[string]string{}
	for _, path := range paths {
		s, err := description.Read(path)
		if err != nil {
			return nil, err
		}
		if first, taken := from[s.Name]; taken {
			return nil, cli.Usagef("%q and %q both describe a service named %q; leave one out, or name it with nijn describe --name", first, path, s.Name)
		}
		from[s.Name], services = path, append(services, s)
	}
	return services, nil
}

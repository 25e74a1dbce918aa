package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

// The states of an exchange or queue.
const (
	create   = "create"
	exists   = "exists"
	conflict = "conflict"
	missing  = "missing" // another service has to declare it first
	unknown  = "unknown" // the broker would not say
)

type plan struct {
	Service  string
	Items    []item
	Bindings []binding
	Unwanted []binding
	Problems int
}

type item struct {
	State, Kind, Name string
	Argument          string `json:",omitempty"`
	Have              string `json:",omitempty"`
	Want              string `json:",omitempty"`
	Problem           string `json:",omitempty"`
}

func planCommand(env *cli.Env) *cobra.Command {
	var previous string
	cmd := &cobra.Command{
		Use:   "plan FILE",
		Short: "Say what a deploy would create on the broker, and what would conflict",
		Long: `Compare a service's description with the broker, and change nothing.

Each exchange and queue is to be created, exists as needed, or conflicts. AMQP
cannot list bindings, so those no longer wanted are found from the description
that is deployed now. The exit code is 1 if something conflicts, is missing or
could not be compared. Unwanted bindings do not stop a deploy, and leave it 0.`,
		Example: "  nijn plan billing.json\n  nijn plan billing.json --previous deployed/billing.json --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, config, err := readCurrent(env, args[0])
			if err != nil {
				return err
			}
			p := plan{Service: s.Name, Bindings: s.bindings(), Unwanted: []binding{}}
			if cmd.Flags().Changed("previous") {
				old, err := readService(previous)
				if err != nil {
					return err
				}
				if old.Name != s.Name {
					env.Notef("nijn: --previous describes %q, not %q; unbind only if that service is gone", old.Name, s.Name)
				}
				p.Unwanted = old.unwanted(p.Bindings, config.Bus.Prefix)
			}
			findings, err := inspect(cmd.Context(), env, config, s)
			if err != nil {
				return err
			}
			for _, f := range findings {
				if p.Items = append(p.Items, itemOf(f)); f.Err != nil {
					p.Problems++
				}
			}
			if err := env.Print(p, p.write); err != nil || p.Problems == 0 {
				return err
			}
			return cli.ErrFindings
		},
	}
	cmd.Flags().StringVar(&previous, "previous", "", "the description of what is deployed now, to find bindings no longer wanted")
	return cmd
}

// inspect opens a bus of its own, as the names are the description's and only the broker is the environment's.
func inspect(ctx context.Context, env *cli.Env, config cli.Config, s service) (_ []admin.Finding, err error) {
	config.Bus.Prefix, config.Bus.Exchange = s.Prefix, s.Exchange
	b, err := admin.New(transport.Config{Settings: config.Bus, URLs: config.URLs(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()

	t := s.Topology
	if _, declared := t.Queue(s.auditLog()); s.Replays && !declared {
		t.Queues = append(slices.Clip(t.Queues), bus.Queue{Name: s.auditLog(), Kind: bus.Stream, Existing: true})
	}
	ctx, cancel := env.Patience(ctx)
	defer cancel()
	return b.Inspect(ctx, t)
}

func itemOf(f admin.Finding) item {
	it := item{State: create, Kind: f.Kind, Name: f.Name}
	switch c, differs := errors.AsType[*bus.ConflictError](f.Err); {
	case differs:
		it.State, it.Argument, it.Have, it.Want, it.Problem = conflict, c.Argument, c.Have, c.Want, c.Error()
	case errors.Is(f.Err, bus.ErrNoRoute):
		it.State, it.Problem = missing, f.Err.Error()
	case f.Err != nil:
		it.State, it.Problem = unknown, f.Err.Error()+"; plan as a user who may configure it"
	case f.Exists:
		it.State = exists
	}
	return it
}

func (p *plan) write(w io.Writer) {
	count := map[string]int{}
	for _, it := range p.Items {
		count[it.State]++
		fmt.Fprintf(w, "%-9s %-9s %s\n", it.State, it.Kind, cli.Safe(it.Name))
		if it.Problem != "" {
			fmt.Fprintf(w, "          %s\n", cli.Safe(it.Problem))
		}
	}
	if len(p.Bindings) > 0 {
		fmt.Fprintln(w, "\nBindings, made if they are not there (the broker does not say):")
	}
	for _, b := range p.Bindings {
		fmt.Fprintf(w, "  %s\n", b)
	}
	if len(p.Unwanted) > 0 {
		fmt.Fprintln(w, "\nNo longer wanted. Once no running service binds them, run:")
	}
	for _, b := range p.Unwanted {
		fmt.Fprintf(w, "  %s\n", b.Command)
	}
	fmt.Fprintf(w, "\n%s: %d to create, %d in place, %d in the way or unknown. Nothing was changed.\n",
		cli.Safe(p.Service), count[create], count[exists], p.Problems)
}

package deploy

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/prefix"
)

// binding has the broker's names.
type binding struct {
	Queue, Exchange, Pattern string
	Command                  string `json:",omitempty"` // that removes it
}

func (b binding) String() string {
	return fmt.Sprintf("queue %q to %q on exchange %q", b.Queue, b.Pattern, b.Exchange)
}

func fullBinding(names prefix.Names, queue string, b bus.Binding) binding {
	return binding{Queue: names.Full(queue), Exchange: names.Full(b.Exchange), Pattern: b.Pattern}
}

func (s service) bindings() []binding {
	all := []binding{}
	for _, q := range s.Topology.Queues {
		for _, b := range q.Bindings {
			all = append(all, fullBinding(s.names, q.Name, b))
		}
	}
	return all
}

// unwanted returns the bindings that s leaves behind. A queue per instance takes
// its own along, and the audit log is not one service's to switch off.
func (s service) unwanted(wanted []binding, prefixInForce string) []binding {
	keep := map[binding]bool{}
	for _, b := range wanted {
		keep[b] = true
	}
	command := "nijn unbind"
	if s.Prefix != "" || prefixInForce != "" {
		command = "NIJN_PREFIX=" + quote(s.Prefix) + " " + command
	}
	left := []binding{}
	for _, q := range s.Topology.Queues {
		for _, b := range q.Bindings {
			if full := fullBinding(s.names, q.Name, b); !keep[full] && !q.Private && q.Name != s.AuditLog {
				full.Command = command + " --exchange " + quote(b.Exchange) + operands(q.Name, b.Pattern)
				left = append(left, full)
			}
		}
	}
	return left
}

const unbindCaveat = "The broker does not say whether it was there: it says yes to any pattern. " +
	"Other patterns may still match, queued messages stay, and a running service that wants the binding makes it again."

func unbindCommand(env *cli.Env) *cobra.Command {
	var exchange string
	cmd := &cobra.Command{
		Use:   "unbind QUEUE PATTERN",
		Short: "Remove a binding that a service no longer wants",
		Long: `Remove one binding from a queue. Names are written without NIJN_PREFIX.

PATTERN is the text that was bound, not a key that it matches. A missing queue or
exchange is an error, but the broker says yes to any pattern, bound or not.
Take the pattern from "nijn plan --previous".`,
		Example: "  nijn unbind billing 'order.*'\n  nijn unbind billing 'order.#' --exchange partners",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			broker, err := env.Open()
			if err != nil {
				return err
			}
			settings := broker.Rabbit.Settings()
			names, err := prefix.For(settings)
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("exchange") {
				exchange = settings.Exchange.Name
			}
			if args[0] == "" || exchange == "" {
				return cli.Usagef("the queue or the exchange is empty; name both")
			}
			ctx, cancel := env.Patience(cmd.Context())
			defer cancel()
			from := bus.Binding{Exchange: exchange, Pattern: args[1]}
			if err := broker.Admin.Unbind(ctx, args[0], from); err != nil {
				return err
			}
			gone := fullBinding(names, args[0], from)
			return env.Print(struct {
				binding
				Note string
			}{gone, unbindCaveat}, func(w io.Writer) {
				fmt.Fprintf(w, "There is now no binding of %s.\n%s\n", gone, unbindCaveat)
			})
		},
	}
	cmd.Flags().StringVar(&exchange, "exchange", "", "the binding's exchange (default: NIJN_EXCHANGE_NAME)")
	return cmd
}

package deploy

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

type permissions struct {
	User, Vhost            string
	Configure, Write, Read string
	Command                string
	Notes                  []string
}

func permissionsCommand(env *cli.Env) *cobra.Command {
	var user, vhost string
	cmd := &cobra.Command{
		Use:   "permissions FILE",
		Short: "Print the narrowest RabbitMQ permissions for a service",
		Long: `Print the configure, write and read patterns that a service needs, and the
rabbitmqctl line that grants them. It needs no broker.

They cover what the description holds. A message that is sent without a
listener.Sends marker, or to an address picked at run time, is not in it.`,
		Example: "  nijn permissions billing.json\n  nijn permissions billing.json --user billing-prod --vhost shop --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			s, config, err := readCurrent(env, args[0])
			if err != nil {
				return err
			}
			r := rightsOf(s)
			p := permissions{
				User: cmp.Or(user, s.Name), Vhost: cmp.Or(vhost, vhostOf(config), "/"), Notes: r.notes(),
				Configure: r.configure.pattern(), Write: r.write.pattern(), Read: r.read.pattern(),
			}
			p.Command = "rabbitmqctl set_permissions -p " + quote(p.Vhost) + operands(p.User, p.Configure, p.Write, p.Read)
			return env.Print(p, p.write)
		},
	}
	cmd.Flags().StringVar(&user, "user", "", "the user in the rabbitmqctl line (default: the service's name)")
	cmd.Flags().StringVar(&vhost, "vhost", "", "the vhost in the rabbitmqctl line (default: the one in the settings)")
	return cmd
}

func vhostOf(config cli.Config) string {
	u, err := url.Parse(config.URLs()[0])
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(u.Path, "/")
}

// notes say where the broker's permissions are wider than the service's needs.
func (r rights) notes() []string {
	notes := []string{}
	add := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	reaches, direct := r.write[r.direct()], r.names.Direct()
	add(reaches && direct == "", "Write on %s reaches every queue in the vhost. Tasks, commands, replies, retries and parking need it. "+
		"A prefix (NIJN_PREFIX) narrows it to the queues under that prefix.", defaultExchange)
	add(reaches && direct != "", "Write on %s reaches every queue under the prefix, and none outside it.", direct)
	add(r.read[r.direct()], "Read on %s lets this user bind its own queues there, and so copy what is sent to others under the prefix.", direct)
	add(r.read[r.name(r.Exchange.Name)], "Read on %s lets this user subscribe to any event there.", r.names.Full(r.Exchange.Name))
	add(len(r.configure) > 0, "Configure also allows deleting, shared exchanges included.")
	return notes
}

func (p *permissions) write(w io.Writer) {
	fmt.Fprintf(w, "configure  %s\nwrite      %s\nread       %s\n\n%s\n\n", cli.Safe(p.Configure), cli.Safe(p.Write), cli.Safe(p.Read), p.Command)
	for _, note := range p.Notes {
		fmt.Fprintln(w, cli.Safe(note))
	}
}

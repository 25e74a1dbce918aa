package live

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
)

// particulars are the words with a digit, such as ids, in which errors of one cause differ.
var particulars = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w*\d\w*`)

type group struct {
	Count int    `json:"count"`
	Name  string `json:"name"`
	// Cause is that of the group's first message.
	Cause string    `json:"cause"`
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// groupByCause takes sorted entries, and puts the largest group first.
func groupByCause(entries []entry) []*group {
	groups, known := []*group{}, map[[2]string]*group{}
	for _, e := range entries {
		key := [2]string{e.Name, particulars.ReplaceAllString(e.Cause, "0")}
		g := known[key]
		if g == nil {
			g = &group{Name: e.Name, Cause: e.Cause, First: e.ParkedAt}
			known[key], groups = g, append(groups, g)
		}
		g.Count, g.Last = g.Count+1, e.ParkedAt
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

type listing struct {
	Parked   int      `json:"parked"`
	Matched  int      `json:"matched"`
	Causes   int      `json:"causes"`
	Hidden   bool     `json:"hidden"`
	Groups   []*group `json:"groups"`
	Messages []entry  `json:"messages"`
}

const defaultLimit = 20

func newListing(parked int, entries []entry, limit int) listing {
	slices.SortFunc(entries, entry.compare)
	groups := groupByCause(entries)
	limit = cmp.Or(limit, len(entries))
	return listing{
		Parked: parked, Matched: len(entries), Causes: len(groups),
		Groups: groups[:min(limit, len(groups))], Messages: append([]entry{}, entries[:min(limit, len(entries))]...),
	}
}

func (l listing) write(w io.Writer) {
	fmt.Fprintf(w, "%d of %d parked messages match.\n", l.Matched, l.Parked)
	if l.Matched == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCOUNT\tNAME\tLAST PARKED\tCAUSE")
	for _, g := range l.Groups {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", g.Count, cli.Safe(g.Name), clock(g.Last), cli.Safe(g.Cause))
	}
	if more := l.Causes - len(l.Groups); more > 0 {
		fmt.Fprintf(table, "and %d more causes\n", more)
	}
	fmt.Fprintln(table, "\nPARKED\tID\tNAME\tKEY\tATTEMPTS")
	for _, e := range l.Messages {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\n", clock(e.ParkedAt), cli.Safe(e.ID), cli.Safe(e.Name), cli.Safe(e.Key), e.Attempts)
	}
	if more := l.Matched - len(l.Messages); more > 0 {
		fmt.Fprintf(table, "and %d more messages\n", more)
	}
	_ = table.Flush() // w is memory or stderr
}

func listCommand(env *cli.Env) *cobra.Command {
	var f filter
	var limit uint16
	cmd := &cobra.Command{
		Use:   "list QUEUE",
		Short: "List parked messages, grouped by cause",
		Example: `  nijn errors list billing
  nijn errors list billing --name OrderPlaced --from 2h --text timeout`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var entries []entry
			var parked int
			hidden, err := withLot(cmd.Context(), env, args[0], func(l *lot) error {
				parked = l.Total
				return l.each(cmd.Context(), &f, func(m *bus.Message, _ admin.Loan) error {
					entries = append(entries, l.bodies.entry(m))
					return nil
				})
			})
			if err != nil {
				return err
			}
			result := newListing(parked, entries, int(limit))
			result.Hidden = hidden
			return findings(hidden, env.Print(result, result.write))
		},
	}
	f.register(cmd, "parked")
	cmd.Flags().Uint16Var(&limit, "limit", defaultLimit, "the most causes and messages to print; 0 for all")
	return cmd
}

func showCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "show QUEUE ID",
		Short:   "Show a parked message in full",
		Example: "  nijn errors show billing 0b6f3c1e-7d52-4a8e-9c41-5e2f8a7b9d10",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var found []*bus.Message
			var reader bodies
			hidden, err := withLot(cmd.Context(), env, args[0], func(l *lot) error {
				reader = l.bodies
				return l.each(cmd.Context(), &filter{ids: args[1:]}, func(m *bus.Message, _ admin.Loan) error {
					found = append(found, m)
					return nil
				})
			})
			if err != nil {
				return err
			}
			if len(found) == 0 {
				return fmt.Errorf(`found no parked message with id %q; "nijn errors list" shows the ids`, args[1])
			}
			slices.SortFunc(found, func(a, b *bus.Message) int { return reader.entry(a).compare(reader.entry(b)) })
			views := make([]view, len(found))
			for i, m := range found {
				views[i] = reader.view(m)
			}
			return findings(hidden, env.Print(views, func(w io.Writer) {
				for i, v := range views {
					writeParked(w, v, parkedAt(found[i]))
				}
			}))
		},
	}
}

func writeParked(w io.Writer, v view, parked time.Time) {
	rows := [][2]string{
		{"id", v.ID}, {"name", v.Name}, {"key", v.Key}, {"published", clock(v.Time)}, {"parked", clock(parked)},
		{"correlation id", v.CorrelationID}, {"content type", v.ContentType},
	}
	if v.Encoding != "" {
		rows = append(rows, [2]string{"content encoding", v.Encoding})
	}
	for _, name := range slices.Sorted(maps.Keys(v.Headers)) {
		rows = append(rows, [2]string{name, v.Headers[name]})
	}
	for _, row := range append(rows, [2]string{"body", v.bodyText()}) {
		fmt.Fprintf(w, "%-17s %s\n", cli.Safe(row[0]), cli.Safe(row[1]))
	}
	fmt.Fprintln(w)
}

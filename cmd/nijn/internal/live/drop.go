package live

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
)

func dropCommand(env *cli.Env) *cobra.Command {
	var f filter
	var yes bool
	cmd := &cobra.Command{
		Use:   "drop QUEUE",
		Short: "Delete parked messages for good, after asking",
		Example: `  nijn errors drop billing --name OldEvent
  nijn errors drop billing --until 720h --yes`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if file, ok := env.In.(*os.File); !yes && (!ok || !term.IsTerminal(int(file.Fd()))) {
				return cli.Usagef(`there is no terminal to ask on; check with "nijn errors list", then add --yes`)
			}
			var dropped int
			hidden, err := withLot(cmd.Context(), env, args[0], func(l *lot) (err error) {
				dropped, err = l.drop(cmd.Context(), &f, yes)
				return err
			})
			if err != nil {
				return err
			}
			return findings(hidden, env.Print(struct {
				Dropped int  `json:"dropped"`
				Hidden  bool `json:"hidden"`
			}{dropped, hidden}, func(w io.Writer) { fmt.Fprintf(w, "Dropped %d.\n", dropped) }))
		},
	}
	f.register(cmd, "parked")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// drop holds the messages while it asks, so it deletes none that the question did not count.
func (l *lot) drop(ctx context.Context, f *filter, yes bool) (int, error) {
	var entries []entry
	var loans []admin.Loan
	err := l.each(ctx, f, func(m *bus.Message, loan admin.Loan) error {
		entries, loans = append(entries, l.bodies.entry(m)), append(loans, loan)
		return nil
	})
	if err != nil || len(loans) == 0 {
		return 0, err
	}
	if !yes {
		newListing(l.Total, entries, defaultLimit).write(l.env.Err)
		fmt.Fprintf(l.env.Err, "\nDelete %d messages for good? [y/N] ", len(loans))
		if !agrees(ctx, l.env.In) {
			return 0, errors.New("nothing was dropped")
		}
	}
	for i, loan := range loans {
		if err := l.Remove(loan); err != nil {
			return i, err
		}
		l.env.Progressf("dropped %d of %d", i+1, len(loans))
	}
	return len(loans), nil
}

func agrees(ctx context.Context, in io.Reader) bool {
	line, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(in).ReadString('\n') })
	answer := strings.ToLower(strings.TrimSpace(line))
	return err == nil && (answer == "y" || answer == "yes")
}

// interruptible gives up on a read of stdin when ctx ends. The read then ends with the process.
func interruptible[T any](ctx context.Context, read func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// Package cli is what all commands of the nijn tool share: output that is safe
// for a terminal, settings, a connection and exit codes.
//
// A package of commands exports a [Group], which main gives to [Run]. Commands
// use RunE. Its error ends the tool with code 1, or 2 if it is from [Usagef].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// The exit codes.
const (
	ExitOK      = 0
	ExitFailure = 1 // findings, or the work failed
	ExitUsage   = 2
)

// ErrFindings ends the tool with code 1 and adds no text: the command has printed what it found.
var ErrFindings = errors.New("there are findings")

type usageError struct{ error }

// Usagef returns an error that blames the command line.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Group makes some of the tool's commands.
type Group func(*Env) []*cobra.Command

// Env is one run's surroundings. Its flags are set by the time a command runs.
type Env struct {
	// JSON is the flag --json.
	JSON bool
	In   io.Reader
	// Out and Err escape all that is unfit for a terminal, but for newlines
	// and tabs. Text from a message or a file also goes through [Safe].
	Out, Err io.Writer

	connectTimeout time.Duration
	progressed     time.Time
	closers        []io.Closer
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer, groups ...Group) int {
	env := &Env{In: in, Out: safeWriter{out}, Err: safeWriter{errOut}, progressed: time.Now()}
	root := &cobra.Command{
		Use:   "nijn",
		Short: "See, check and repair services that run on nijn",
		Long: `See, check and repair services that run on nijn.

The broker is the one that the NIJN_* variables and the file in NIJN_CONFIG name.
The exit code is 0 if all is well, 1 for findings or a failure, and 2 for a wrong command line.`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&env.JSON, "json", false, "print JSON")
	root.PersistentFlags().DurationVar(&env.connectTimeout, "connect-timeout", 5*time.Second, "how long to wait for the broker")
	for _, group := range groups {
		root.AddCommand(group(env)...)
	}
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would read os.Args
	root.SetIn(in)
	root.SetOut(out) // completion scripts have to stay as they are
	root.SetErr(env.Err)
	started := false
	onStart(root, func() { started = true })

	cmd, err := root.ExecuteContextC(ctx)
	for _, c := range env.closers {
		err = errors.Join(err, c.Close())
	}
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, ErrFindings):
		return ExitFailure
	case !started || errors.As(err, new(usageError)):
		fmt.Fprintf(env.Err, "%s\nUsage: %s\nSee \"%s --help\".\n", signed(err), cmd.UseLine(), cmd.CommandPath())
		return ExitUsage
	}
	fmt.Fprintln(env.Err, signed(err))
	return ExitFailure
}

// onStart tells cobra's own errors, which are all about usage, from those of a command.
func onStart(cmd *cobra.Command, note func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			note()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, note)
	}
}

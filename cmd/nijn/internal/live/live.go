// Package live holds the commands of the nijn tool that work on a running
// system: parked messages, publishing, watching and checking the connection.
package live

import (
	"github.com/spf13/cobra"

	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

// Commands returns errors, publish, send, tap, replay and doctor.
func Commands(env *cli.Env) []*cobra.Command {
	parked := &cobra.Command{
		Use:   "errors",
		Short: "List, show, retry or drop parked messages",
		Long: `List, show, retry or drop the messages that are parked in QUEUE.error.

Name the queue as its listener does, without the prefix.`,
		Example: "  nijn errors list billing",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return cli.Usagef("add one of list, show, retry and drop") },
	}
	parked.AddCommand(listCommand(env), showCommand(env), retryCommand(env), dropCommand(env))
	all := []*cobra.Command{parked, publishCommand(env), sendCommand(env), tapCommand(env), replayCommand(env), doctorCommand(env)}
	// Their arguments are no files, and AMQP cannot list queues.
	for _, cmd := range append(parked.Commands(), all[1:]...) {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return all
}

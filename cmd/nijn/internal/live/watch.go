package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
)

func tapCommand(env *cli.Env) *cobra.Command {
	var f filter
	var count uint
	cmd := &cobra.Command{
		Use:   "tap PATTERN...",
		Short: "Watch live events, without taking them from anyone",
		Example: `  nijn tap 'order.#'
  nijn tap '#' --name OrderPlaced --count 1 --json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, patterns []string) error {
			if len(f.topics) > 0 {
				return cli.Usagef("give the patterns as arguments, without --topic")
			}
			if err := f.addTopics(patterns); err != nil {
				return err
			}
			broker, err := env.Connect(cmd.Context())
			if err != nil {
				return err
			}
			exchange := broker.Config.Bus.Exchange
			q := bus.Queue{Name: "nijn.tap." + strings.ToLower(rand.Text()), Kind: bus.Classic, Temporary: true, Private: true}
			for _, pattern := range patterns {
				if exchange.Kind == bus.Direct && strings.ContainsAny(pattern, "*#") {
					return cli.Usagef("exchange %q is direct, and knows no wildcards; give whole keys", exchange.Name)
				}
				q.Bindings = append(q.Bindings, bus.Binding{Exchange: exchange.Name, Pattern: pattern})
			}
			consumer, err := attach(cmd.Context(), env, broker, bus.Subscription{
				Queue: q.Name, Topology: bus.Topology{Exchanges: []bus.Exchange{exchange}, Queues: []bus.Queue{q}},
			})
			if err != nil {
				return err
			}
			env.Notef("Watching %s on exchange %q. Ctrl-C stops.", strings.Join(patterns, ", "), exchange.Name)
			if err := follow(cmd.Context(), env, bodiesOn(broker), consumer, &f, count); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	f.register(cmd, "published")
	_ = cmd.Flags().MarkHidden("topic")
	cmd.Flags().UintVar(&count, "count", 0, "stop after this many events")
	return cmd
}

func replayCommand(env *cli.Env) *cobra.Command {
	var f filter
	var count uint
	var stream string
	cmd := &cobra.Command{
		Use:   "replay --from TIME",
		Short: "Print past events from the audit log or a stream",
		Long:  "Print past events from the audit log or a stream. No handler runs, and no reader loses its place.",
		Example: `  nijn replay --from 2h --topic 'order.#'
  nijn replay --stream ledger --from 2026-03-01T09:30:00Z --until 2026-03-01T10:00:00Z`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			broker, err := env.Connect(cmd.Context())
			if err != nil {
				return err
			}
			q := bus.Queue{Name: cmp.Or(stream, broker.Config.Bus.Exchange.AuditLog()), Kind: bus.Stream, Existing: true}
			consumer, err := attach(cmd.Context(), env, broker, bus.Subscription{
				Queue: q.Name, Topology: bus.Topology{Queues: []bus.Queue{q}}, From: f.from.Time, HistoryOnly: true,
			})
			if errors.Is(err, bus.ErrNoRoute) {
				return fmt.Errorf("there is no stream %q; name one with --stream, or start the audit log with NIJN_AUDIT_LOG=true in one service", q.Name)
			} else if err != nil {
				return err
			}
			if begins := consumer.History().Begins; !begins.IsZero() {
				env.Notef("The history of %s begins at %s.", q.Name, clock(begins))
			}
			return follow(cmd.Context(), env, bodiesOn(broker), consumer, &f, count)
		},
	}
	f.register(cmd, "published")
	_ = cmd.MarkFlagRequired("from")
	cmd.Flags().StringVar(&stream, "stream", "", "the stream to read (default <exchange>.audit)")
	cmd.Flags().UintVar(&count, "count", 0, "stop after this many events")
	return cmd
}

// attach returns a consumer that is closed with the bus.
func attach(ctx context.Context, env *cli.Env, broker *cli.Broker, sub bus.Subscription) (bus.Consumer, error) {
	ctx, cancel := env.Patience(ctx)
	defer cancel()
	sub.Workers = printAhead
	return broker.Bus.Consume(ctx, sub)
}

// printAhead is how many messages are fetched while one is printed.
const printAhead = 256

// follow prints what f picks, until there is no more or count is reached.
func follow(ctx context.Context, env *cli.Env, b bodies, consumer bus.Consumer, f *filter, count uint) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for printed := uint(0); count == 0 || printed < count; {
		select {
		case d, ok := <-consumer.Deliveries():
			if !ok {
				return nil
			}
			if f.picks(b, &d.Message, (*bus.Message).Time) {
				v := b.view(&d.Message)
				if err := env.PrintLine(v, v.line()); err != nil {
					return err
				}
				printed++
			}
			d.Ack()
		case <-tick.C:
			if left := consumer.History().Left; left > 0 {
				env.Progressf("about %d left to read", left)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

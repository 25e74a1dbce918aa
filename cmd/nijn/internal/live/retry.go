package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
	"github.com/nijn/nijn/internal/sidequeue"
)

const (
	// retryBatch is the most messages that a kill can leave in both queues, apart from acks under way.
	retryBatch = 500
	// sortBytes bounds the bodies that are held in order to be sorted.
	sortBytes = 128 << 20
)

func retryCommand(env *cli.Env) *cobra.Command {
	var f filter
	r := retrier{Left: map[string]int{}, targets: map[string]target{}}
	cmd := &cobra.Command{
		Use:   "retry QUEUE",
		Short: "Send parked messages back to the queue on which they failed",
		Long: `Send parked messages back to the queue on which they failed, and to no other.

Their attempts start afresh, and handlers that succeeded do not run again.
If this is killed midway, nothing is lost, but some messages may be both sent and still parked.`,
		Example: `  nijn errors retry billing
  nijn errors retry billing --text "connection refused" --from 1h`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			r.Hidden, err = withLot(ctx, env, args[0], func(l *lot) error {
				r.lot, r.instance = l, regexp.MustCompile(`^`+regexp.QuoteMeta(l.queue)+`\.[a-z2-7]{12}$`)
				if err := l.each(ctx, &f, func(m *bus.Message, loan admin.Loan) error { return r.add(ctx, m, loan) }); err != nil {
					return err
				}
				return r.flush(ctx)
			})
			if err != nil {
				if r.Retried > 0 {
					err = fmt.Errorf("stopped after %d messages; the rest are still parked: %w", r.Retried, err)
				}
				return err
			}
			return findings(r.Hidden || len(r.Left) > 0, env.Print(&r, r.write))
		},
	}
	f.register(cmd, "parked")
	cmd.Flags().BoolVar(&r.ignoreDeadline, "ignore-deadline", false, "run commands too, with no deadline and no reply")
	return cmd
}

type retrier struct {
	Retried int `json:"retried"`
	// Left counts the messages that stay parked, by reason.
	Left   map[string]int `json:"left"`
	Hidden bool           `json:"hidden"`

	lot            *lot
	ignoreDeadline bool
	instance       *regexp.Regexp // the names of the listener's per-instance queues
	targets        map[string]target
	pending        []returning
	bytes          int
}

// target is where a queue's messages go back in, or why they cannot.
type target struct{ queue, obstacle string }

type returning struct {
	entry
	copy bus.Message
	loan admin.Loan
}

func (r *retrier) add(ctx context.Context, m *bus.Message, loan admin.Loan) error {
	// A message with no room for our headers is parked with whatever its sender wrote there.
	failed, _ := m.Headers.Text(bus.HeaderQueue)
	if !r.instance.MatchString(failed) {
		failed = r.lot.queue
	}
	to, known := r.targets[failed]
	if !known {
		var err error
		if to, err = r.locate(ctx, failed); err != nil {
			return err
		}
		r.targets[failed] = to
	}
	if to.obstacle != "" {
		r.Left[to.obstacle]++
		return nil
	}

	var change bus.Headers
	if _, command := m.Headers[bus.HeaderDeadline]; command {
		// Past the deadline the host would discard it, and it would be in neither queue.
		if !r.ignoreDeadline {
			r.Left["a command is not run after its caller's deadline; add --ignore-deadline to run it all the same"]++
			return nil
		}
		// With nobody to answer, the host parks it again if it fails.
		change, m.ReplyTo = bus.Headers{bus.HeaderDeadline: nil}, ""
	}
	out, err := m.Forward(to.queue, change)
	if err == nil {
		err = out.Check(r.lot.broker.Rabbit.Settings().MaxBody)
	}
	if err != nil {
		r.Left[err.Error()]++
		return nil
	}
	r.pending = append(r.pending, returning{r.lot.bodies.entry(m), out, loan})
	if r.bytes += len(m.Body) + len(causeOf(m)); r.bytes >= sortBytes {
		return r.flush(ctx)
	}
	return nil
}

// locate knows a stream by its position queue, since AMQP does not tell a queue's kind.
func (r *retrier) locate(ctx context.Context, failed string) (target, error) {
	to := target{failed, fmt.Sprintf("queue %q is gone, as a temporary or per-instance queue is once its service stops", failed)}
	_, _, err := r.lot.broker.Admin.Count(ctx, sidequeue.Position(failed))
	if err == nil {
		to = target{sidequeue.Retry(failed), fmt.Sprintf("stream %q has no retry queue, and in the stream each replay would meet the message twice; "+
			"start its service, which declares one, with this version of nijn", failed)}
	} else if !errors.Is(err, bus.ErrNoRoute) {
		return to, err
	}
	if _, _, err = r.lot.broker.Admin.Count(ctx, to.queue); errors.Is(err, bus.ErrNoRoute) {
		return to, nil
	}
	return target{queue: to.queue}, err
}

// flush removes each message only after the broker has confirmed its copy.
func (r *retrier) flush(ctx context.Context) error {
	slices.SortFunc(r.pending, func(a, b returning) int { return a.compare(b.entry) })
	for batch := range slices.Chunk(r.pending, retryBatch) {
		if err := ctx.Err(); err != nil {
			return err
		}
		copies := make([]bus.Message, len(batch))
		for i := range batch {
			copies[i] = batch[i].copy
		}
		// An interrupt lets the batch finish, so that it repeats nothing.
		var unrouted []int
		err := r.lot.broker.Rabbit.Publish(context.WithoutCancel(ctx), copies...)
		if e, ok := errors.AsType[*bus.UnroutedError](err); ok {
			unrouted = e.Indexes
		} else if err != nil {
			return err
		}
		for i, m := range batch {
			if slices.Contains(unrouted, i) {
				r.Left[fmt.Sprintf("queue %q took no message; start its service", m.copy.RoutingKey)]++
				continue
			}
			if err := r.lot.Remove(m.loan); err != nil {
				return err
			}
			r.Retried++
		}
		r.lot.env.Progressf("retried %d", r.Retried)
	}
	r.pending, r.bytes = nil, 0
	return nil
}

func (r *retrier) write(w io.Writer) {
	fmt.Fprintf(w, "Retried %d.\n", r.Retried)
	for _, reason := range slices.Sorted(maps.Keys(r.Left)) {
		fmt.Fprintf(w, "Left %d parked: %s\n", r.Left[reason], cli.Safe(reason))
	}
}

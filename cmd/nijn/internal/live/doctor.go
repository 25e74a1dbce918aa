package live

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/sidequeue"
)

type check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

type checkup []check

// note records a check, and reports whether it passed.
func (c *checkup) note(name, fine string, err error) bool {
	if err != nil {
		fine = err.Error()
	}
	*c = append(*c, check{name, err == nil, fine})
	return err == nil
}

func doctorCommand(env *cli.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [QUEUE...]",
		Short: "Check the settings, the connection and the named queues",
		Example: `  nijn doctor
  NIJN_CONFIG=nijn.yaml nijn doctor billing tax`,
		RunE: func(cmd *cobra.Command, queues []string) error {
			var checks checkup
			checks.run(cmd.Context(), env, queues)
			failed := false
			for _, c := range checks {
				failed = failed || !c.OK
			}
			return findings(failed, env.Print(checks, func(w io.Writer) {
				for _, c := range checks {
					verdict := "FAIL"
					if c.OK {
						verdict = "ok"
					}
					fmt.Fprintf(w, "%-4s  %s: %s\n", verdict, cli.Safe(c.Name), c.Detail)
				}
			}))
		},
	}
}

func (c *checkup) run(ctx context.Context, env *cli.Env, queues []string) {
	config, err := env.Settings()
	for _, n := range config.Ignored {
		c.note(n.Setting, "", errors.New("it is ignored: "+n.Reason))
	}
	if !c.note("settings", fmt.Sprintf("exchange %q, prefix %q", config.Bus.Exchange.Name, config.Bus.Prefix), err) {
		return
	}
	broker, err := env.Connect(ctx)
	if errors.Is(err, bus.ErrUnavailable) {
		err = fmt.Errorf("%w\n      fix: start RabbitMQ, or point NIJN_URL, or NIJN_HOSTNAME and NIJN_PORT, at it", err)
	}
	if !c.note("connection", "logged in, and the exchange is there", err) {
		return
	}
	c.note("round trip", "a message went through a temporary queue", roundTrip(ctx, env, broker))
	for _, queue := range queues {
		detail, err := examine(ctx, broker, queue)
		c.note("queue "+queue, detail, err)
	}
}

// roundTrip shows what connecting does not: a missing permission, or an alarm that blocks publishers.
func roundTrip(ctx context.Context, env *cli.Env, broker *cli.Broker) error {
	ctx, cancel := env.Patience(ctx)
	defer cancel()
	q := bus.Queue{Name: "nijn.doctor." + strings.ToLower(rand.Text()), Kind: bus.Classic, Temporary: true, Private: true}
	consumer, err := broker.Rabbit.Consume(ctx, bus.Subscription{Queue: q.Name, Topology: bus.Topology{Queues: []bus.Queue{q}}, Workers: 1})
	if err != nil {
		return fmt.Errorf("%w\n      fix: let this user configure, write and read nijn.doctor.*; a service's own user does not need that", err)
	}
	if err := broker.Rabbit.Publish(ctx, bus.Message{RoutingKey: q.Name, Transient: true}); err != nil {
		return fmt.Errorf("%w\n      fix: check the user's write permission, and the broker's memory and disk alarms", errors.Join(err, broker.Rabbit.Health()))
	}
	select {
	case <-consumer.Deliveries():
		return nil
	case <-ctx.Done():
		return errors.New("the broker confirmed a message but did not deliver it; see the broker's log")
	}
}

func examine(ctx context.Context, broker *cli.Broker, queue string) (string, error) {
	ready, consumers, err := broker.Admin.Count(ctx, queue)
	if errors.Is(err, bus.ErrNoRoute) {
		return "", noQueue(broker, queue)
	} else if err != nil {
		return "", err
	}
	parked, _, err := broker.Admin.Count(ctx, sidequeue.Error(queue))
	if err != nil && !errors.Is(err, bus.ErrNoRoute) {
		return "", err
	}
	state := fmt.Sprintf("%d waiting, %d parked, %d consuming", ready, parked, consumers)
	// The broker counts no consumers on a stream, and all that it keeps as waiting.
	if _, readers, err := broker.Admin.Count(ctx, sidequeue.Position(queue)); err == nil {
		consumers, state = readers, fmt.Sprintf("a stream, %d parked, %d reading or standing by", parked, readers)
	}
	switch {
	case parked > 0 && consumers == 0:
		return "", fmt.Errorf(`%s; start its service, and see "nijn errors list %s"`, state, cli.Safe(queue))
	case parked > 0:
		return "", fmt.Errorf(`%s; see "nijn errors list %s"`, state, cli.Safe(queue))
	case consumers == 0:
		return "", fmt.Errorf("%s; start its service", state)
	}
	return state, nil
}

package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/envelope"
	"github.com/nijn/nijn/internal/topic"
)

// compose makes a message from the arguments KEY NAME [BODY], and connects.
func compose(ctx context.Context, env *cli.Env, args []string) (*cli.Broker, bus.Message, error) {
	m := bus.Message{RoutingKey: args[0], Name: args[1], ID: uuid.NewString(), AppID: codec.ToolAppID, ContentType: codec.ContentTypeJSON, Body: []byte("{}")}
	if len(args) > 2 {
		m.Body = []byte(args[2])
	}
	if string(m.Body) == "-" {
		config, err := env.Settings()
		if err != nil {
			return nil, m, err
		}
		limit := config.Bus.MaxBody
		m.Body, err = interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(env.In, int64(limit)+1)) })
		if err != nil {
			return nil, m, fmt.Errorf("read the body: %w", err)
		} else if len(m.Body) > limit {
			return nil, m, fmt.Errorf("the body has more than %d bytes; shorten it, or raise NIJN_MAX_BODY", limit)
		}
	}
	m.Body = bytes.TrimSpace(bytes.TrimPrefix(m.Body, []byte("\ufeff")))
	if !utf8.Valid(m.Body) || !json.Valid(m.Body) {
		return nil, m, cli.Usagef(`the body is not JSON in UTF-8; quote it for the shell, as in '{"ID": 7}'`)
	}
	broker, err := env.Connect(ctx)
	m.CorrelationID, m.Timestamp = m.ID, time.Now()
	m.Headers = bus.Headers{bus.HeaderTime: m.Timestamp.UnixNano()}
	return broker, m, err
}

func noQueue(broker *cli.Broker, queue string) error {
	return fmt.Errorf("there is no queue %q; check the name and NIJN_PREFIX (now %q), and start the service that declares it",
		queue, broker.Config.Bus.Prefix)
}

func publishCommand(env *cli.Env) *cobra.Command {
	var task bool
	cmd := &cobra.Command{
		Use:   "publish TOPIC NAME [BODY]",
		Short: "Publish an event or a task",
		Long:  "Publish an event or a task. BODY is JSON, or - to read it from stdin; the default is {}.",
		Example: `  nijn publish order.placed OrderPlaced '{"ID": 7}'
  nijn publish --task invoices SendInvoice - < invoice.json`,
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := topic.CheckKey(args[0]); err != nil && !task {
				return cli.Usagef("%w", err)
			}
			broker, m, err := compose(cmd.Context(), env, args)
			if err != nil {
				return err
			}
			if !task {
				m.Exchange = broker.Config.Bus.Exchange.Name
			}
			switch err := broker.Bus.Publish(cmd.Context(), m); {
			case errors.Is(err, bus.ErrNoRoute) && task:
				return noQueue(broker, m.RoutingKey)
			case errors.Is(err, bus.ErrNoRoute):
				return fmt.Errorf("no queue is bound to %q on exchange %q, so the event was dropped; check the topic and NIJN_PREFIX", m.RoutingKey, m.Exchange)
			case err != nil:
				return err
			}
			return env.PrintLine(bodiesOn(broker).view(&m), "Published "+m.ID)
		},
	}
	cmd.Flags().BoolVar(&task, "task", false, "the first argument is a queue, and only that queue gets the message")
	return cmd
}

func sendCommand(env *cli.Env) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "send QUEUE NAME [BODY]",
		Short:   "Call a command, and print its reply or its error",
		Long:    "Call a command, and print its reply or its error. BODY is JSON, or - to read it from stdin; the default is {}.",
		Example: `  nijn send tax Accounting.Tax '{"Zip": "1012"}' --timeout 2s`,
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("timeout") && (timeout < time.Millisecond || timeout > 24*time.Hour) {
				return cli.Usagef("--timeout is %v; give 1ms to 24h", timeout)
			}
			broker, m, err := compose(cmd.Context(), env, args)
			if err != nil {
				return err
			}
			wait := cmp.Or(timeout, broker.Config.Bus.CommandTimeout)
			deadline := m.Timestamp.Add(wait)
			m.Transient, m.Expiration, m.Headers[bus.HeaderDeadline] = true, strconv.FormatInt(wait.Milliseconds(), 10), deadline.UnixNano()
			ctx, cancel := context.WithDeadline(cmd.Context(), deadline)
			defer cancel()
			reply, err := broker.Bus.Call(ctx, m)
			switch {
			case errors.Is(err, bus.ErrNoRoute):
				return noQueue(broker, m.RoutingKey)
			case errors.Is(err, context.DeadlineExceeded):
				return fmt.Errorf("no reply from queue %q in %v; check that its service runs, or raise --timeout: %w", m.RoutingKey, wait, err)
			case err != nil:
				return err
			}
			return printReply(env, bodiesOn(broker).view(&reply))
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "how long to wait for the reply (default NIJN_COMMAND_TIMEOUT)")
	return cmd
}

func printReply(env *cli.Env, v view) error {
	failed := v.Name == envelope.ReplyName
	text := v.bodyText()
	var e struct {
		Type, Message string
		Data          json.RawMessage
	}
	if failed && json.Unmarshal(v.Body, &e) == nil {
		text = fmt.Sprintf("%s: %s %s", cmp.Or(e.Type, "error"), e.Message, e.Data)
	}
	return findings(failed, env.PrintLine(v, text))
}

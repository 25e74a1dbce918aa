package rabbitmq_test

import (
	"context"
	"errors"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestCallToAFullQueue(t *testing.T) {
	underEachPrefix(t, func(t *testing.T, _ context.Context, s bus.Settings) {
		url := rabbittest.URL(t)
		r, ch := newRig(t, url, s), rawChannel(t, url)
		must(t, r.Connect(r.ctx))
		full := "q"
		if s.Prefix != "" {
			full = s.Prefix + ".q"
		}
		_, err := ch.QueueDeclare(full, true, false, false, false, amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		must(t, err)
		if s.Prefix != "" {
			must(t, ch.QueueBind(full, full, s.Prefix+".nijn.direct", false, nil))
		}
		call := func(n int) <-chan error {
			return r.startCall(bus.Message{RoutingKey: "q", CorrelationID: strconv.Itoa(n), Transient: true})
		}
		serve := func() {
			var d amqp.Delivery
			r.until("a request", func() (ok bool) {
				d, ok, err = ch.Get(full, true)
				must(t, err)
				return ok
			})
			must(t, r.Reply(r.ctx, d.ReplyTo, bus.Message{CorrelationID: d.CorrelationId}))
		}

		waiting := call(0)
		r.until("the queue to fill", func() bool {
			q, err := ch.QueueDeclarePassive(full, true, false, false, false, nil)
			return err == nil && q.Messages == 1
		})
		err = <-call(1)
		r.fails("Call", err, bus.ErrRefused, "full")
		if errors.Is(err, bus.ErrPending) || errors.Is(err, bus.ErrUnknownOutcome) {
			t.Errorf("Call = %v, want no doubt that it will not run", err)
		}
		serve()
		must(t, <-waiting)
		r.keptItsConnections()
	})
}

package rabbitmq_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type renewLoan struct {
	publisher.DomainCommand[struct{}] `queue:"renewals"`
}

type renewals struct{ _ listener.Command[renewLoan] }

func (*renewals) Renew(renewLoan) {}

// testDeniedTransientQueues needs a node that denies transient_nonexcl_queues, as RabbitMQ 4.3 does.
func testDeniedTransientQueues(t *testing.T, node *rabbittest.Node) {
	builder := hostbuilder.New().WithURL(node.NewVhost(t)).WithCompat("minor-nijn").WithLogger(hosttest.NewLog(t).Logger).
		WithStartTimeout(30 * time.Second).AddListeners(listener.Of[renewals]())
	_, err := builder.Start()
	hosttest.Mentions(t, err, `"renewals"`, "deprecated_features.permit.transient_nonexcl_queues = true")
	if !errors.Is(err, bus.ErrRefused) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Start = %v, want ErrRefused before the deadline", err)
	}

	// The error's other advice.
	h, err := builder.DeclareQueue("renewals", hostbuilder.Queue{Kind: bus.Quorum}).Start()
	succeed(t, err)
	succeed(t, h.Close())

	// The broker closes the connection that asks for such a queue. That must not be one that others use.
	b := open(t, rabbitmq.Config{URLs: []string{node.NewVhost(t)}})
	roundTrip := echo(t, b)
	for range 2 {
		if err := b.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: "theirs", AutoDelete: true}}}); !errors.Is(err, bus.ErrRefused) {
			t.Errorf("Declare = %v, want ErrRefused", err)
		}
	}
	roundTrip()
	hosttest.Equal(t, "reconnects", b.Reconnects(), 0)
}

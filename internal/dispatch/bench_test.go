package dispatch_test

import (
	"context"
	"log/slog"
	"reflect"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type order struct {
	ID       int64
	Customer string
	Lines    []string
}

type placed struct {
	publisher.DomainEvent `topic:"order.placed"`
	order
}

type price struct {
	publisher.DomainCommand[order] `queue:"prices"`
	order
}

type shop struct {
	_ listener.Queue `queue:"shop"`
	_ listener.Topic[placed]
	_ listener.Command[price]
}

func (*shop) Placed(placed)       {}
func (*shop) Price(c price) order { return c.order }

// shortCircuit hands each message straight to its queue's handlers, so that no driver is measured.
type shortCircuit struct {
	bus.Bus
	attempts map[string]*dispatch.Attempt // by routing key
	delivery bus.Delivery
	jobs     []*dispatch.Job
	reply    bus.Message
}

func (*shortCircuit) Settings() bus.Settings { return bus.Settings{}.WithDefaults() }

func (s *shortCircuit) Publish(ctx context.Context, msgs ...bus.Message) error {
	s.run(ctx, msgs[0])
	return nil
}

func (s *shortCircuit) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	request.ReplyTo = "caller"
	s.run(ctx, request)
	return s.reply, nil
}

func (s *shortCircuit) Reply(_ context.Context, _ string, reply bus.Message) error {
	s.reply = reply
	return nil
}

func (s *shortCircuit) run(ctx context.Context, m bus.Message) {
	s.jobs[0].Reset()
	s.delivery.Message, s.jobs[0].Delivery = m, &s.delivery
	s.attempts[m.RoutingKey].Run(ctx, s.jobs)
}

// BenchmarkPlainJSON measures a message from the publisher to its handler, and a command's result back.
func BenchmarkPlainJSON(b *testing.B) {
	service, found := routes.Describe([]routes.Definition{routes.Of(reflect.TypeFor[shop]())}, routes.Options{})
	if len(found) > 0 {
		b.Fatal(found)
	}
	wire := &shortCircuit{jobs: []*dispatch.Job{{}}}
	config := &dispatch.Config{
		Bus: wire, Log: slog.New(slog.DiscardHandler), Handling: b.Context(),
		Factories: map[*routes.Listener]dispatch.Factory{service.Listeners[0]: {Shared: reflect.ValueOf(&shop{})}},
	}
	wire.attempts = map[string]*dispatch.Attempt{
		"order.placed": dispatch.New(service.Queues[0], config).NewAttempt(),
		"prices":       dispatch.New(service.Queues[1], config).NewAttempt(),
	}
	p, o := publisher.New(wire), order{7, "Ada Lovelace", []string{"tea", "scones", "jam"}}
	b.Run("event", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := p.Publish(b.Context(), placed{order: o}); err != nil || wire.jobs[0].Verdict.Outcome != dispatch.Handled {
				b.Fatal(err, wire.jobs[0].Verdict)
			}
		}
	})
	b.Run("command", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if got, err := publisher.Send(b.Context(), p, price{order: o}); err != nil || got.ID != o.ID {
				b.Fatal(got, err)
			}
		}
	})
}

// Package telemetry adds OpenTelemetry traces and metrics to a host, by the
// semantic conventions for messaging.
//
// Give [Module] to RegisterDependencies. It sets up no exporter: it uses the
// providers in the fx app, or else OpenTelemetry's global ones. A service that
// does not import this package links none of it and pays nothing.
package telemetry

import (
	"context"
	"log/slog"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/publisher"
)

const scope = "github.com/nijn/nijn"

// Providers say where traces and metrics go. A nil one is the global one.
type Providers struct {
	fx.In
	Tracer trace.TracerProvider `optional:"true"`
	Meter  metric.MeterProvider `optional:"true"`
}

// Module traces and counts all that a host handles and sends, and adds the
// message's and trace's ids to what is logged with a handler's context.
func Module() fx.Option {
	return host.ProvidePlugin(func(p Providers, lc fx.Lifecycle) (host.Plugin, error) {
		t, err := newTelemetry(p)
		if err != nil {
			return host.Plugin{}, err
		}
		return host.Plugin{
			Order: -1, Observer: t, Publish: t.publish, Log: LogHandler,
			Attach: func(b bus.Bus, _ *slog.Logger) error {
				stop, err := t.countReconnects(b)
				if err == nil {
					lc.Append(fx.StopHook(stop))
				}
				return err
			},
		}, nil
	})
}

// Publishing is the sending half of [Module], for a publisher with no host.
func Publishing(p Providers) (publisher.Option, error) {
	t, err := newTelemetry(p)
	if err != nil {
		return nil, err
	}
	return publisher.Use(t.publish), nil
}

type telemetry struct {
	tracer trace.Tracer
	*instruments
}

func newTelemetry(p Providers) (*telemetry, error) {
	if p.Tracer == nil {
		p.Tracer = otel.GetTracerProvider()
	}
	if p.Meter == nil {
		p.Meter = otel.GetMeterProvider()
	}
	i, err := newInstruments(p.Meter.Meter(scope))
	return &telemetry{p.Tracer.Tracer(scope), i}, err
}

// The W3C formats are used whatever the global propagator is, since that one sends nothing by default.
var w3c = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

// carrier lets the propagator read and write headers.
type carrier bus.Headers

func (c carrier) Get(name string) string {
	text, _ := bus.Headers(c).Text(name)
	return text
}

func (c carrier) Set(name, value string) { c[name] = value }
func (carrier) Keys() []string           { return w3c.Fields() }

func inject(ctx context.Context, m *bus.Message) {
	if m.Headers == nil {
		m.Headers = bus.Headers{}
	}
	w3c.Inject(ctx, carrier(m.Headers))
}

func describe(m *bus.Message) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.message.id", m.ID),
		attribute.String("messaging.message.conversation_id", m.CorrelationID),
		attribute.String("messaging.rabbitmq.destination.routing_key", m.Key()),
		attribute.Int("messaging.message.body.size", len(m.Body)),
		attribute.String("nijn.message.name", m.Name),
	}
}

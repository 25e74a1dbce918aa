package telemetry_test

import (
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/telemetry"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestAPublisherWithNoHostSendsItsTrace(t *testing.T) {
	traced, err := telemetry.Publishing(telemetry.Providers{Tracer: sdktrace.NewTracerProvider()})
	hosttest.Must(t, err)
	b := testbus.New()
	hosttest.Must(t, publisher.New(b).With(traced).Publish(t.Context(), Ordered{}))
	parent, _ := testbus.Published[bus.Message](b)[0].Headers.Text("traceparent")
	hosttest.Equal(t, "length of traceparent", len(parent), 55)
}

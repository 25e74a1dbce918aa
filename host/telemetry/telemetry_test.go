package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/telemetry"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type Ordered struct {
	publisher.DomainEvent `topic:"ordered"`
}

type Price struct {
	publisher.DomainCommand[int] `queue:"prices"`
	Attempt                      int
}

type Billing struct {
	_ listener.Queue `queue:"billing" retry:"10ms"`
	_ listener.Topic[Ordered]

	P   *publisher.Publisher `inject:""`
	Log *slog.Logger         `inject:""`
}

func (b *Billing) On(ctx context.Context, _ Ordered) error {
	b.Log.InfoContext(ctx, "pricing")
	_, err := publisher.Send(ctx, b.P, Price{Attempt: listener.Delivery(ctx).Attempt})
	return err
}

type Prices struct{ _ listener.Command[Price] }

func (Prices) Quote(c Price) (int, error) {
	if c.Attempt == 1 {
		return 0, errors.New("not yet")
	}
	return 1, nil
}

type recorder struct {
	spans   *tracetest.SpanRecorder
	metrics *sdkmetric.ManualReader
	options fx.Option
}

func record() recorder {
	r := recorder{spans: tracetest.NewSpanRecorder(), metrics: sdkmetric.NewManualReader()}
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
	meter := sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics))
	r.options = fx.Options(telemetry.Module(), fx.Provide(func() (trace.TracerProvider, metric.MeterProvider) { return tracer, meter }))
	return r
}

// counts returns each series' sum or count, by name, destination and outcome.
func (r recorder) counts(t *testing.T) map[string]int64 {
	var data metricdata.ResourceMetrics
	hosttest.Must(t, r.metrics.Collect(t.Context(), &data))
	counts := map[string]int64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		switch series := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range series.DataPoints {
				to, _ := p.Attributes.Value("messaging.destination.name")
				outcome, _ := p.Attributes.Value("nijn.outcome")
				counts[m.Name+" "+to.AsString()+" "+outcome.AsString()] += p.Value
			}
		case metricdata.Histogram[float64]:
			for _, p := range series.DataPoints {
				counts[m.Name] += int64(p.Count)
			}
		}
	}
	return counts
}

func TestOneTraceSpansThreeServicesAndARetry(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		r := record()
		e.Start(hostbuilder.New().AddListeners(listener.Of[Prices]()).RegisterDependencies(r.options))
		e.Start(hostbuilder.New().AddListeners(listener.Of[Billing]()).RegisterDependencies(r.options))
		shop := e.Start(hostbuilder.New().RegisterDependencies(r.options))
		hosttest.Must(t, shop.Publisher().Publish(t.Context(), Ordered{}))
		hosttest.Eventually(t, "seven spans", func() bool { return len(r.spans.Ended()) == 7 })

		spans, names := r.spans.Ended(), map[trace.SpanID]string{}
		for _, s := range spans {
			names[s.SpanContext().SpanID()] = s.Name()
			hosttest.Equal(t, "trace", s.SpanContext().TraceID(), spans[0].SpanContext().TraceID())
		}
		var got []string
		for _, s := range spans {
			got = append(got, fmt.Sprintf("%s > %s: %v", names[s.Parent().SpanID()], s.Name(), s.Status().Code))
		}
		slices.Sort(got)
		hosttest.Equal(t, "spans", got, []string{
			" > send nijn: Unset",
			"process billing > send prices: Error", "process billing > send prices: Unset",
			"send nijn > process billing: Error", "send nijn > process billing: Unset",
			"send prices > process prices: Error", "send prices > process prices: Unset",
		})
		e.Log.Await("pricing", "message_id=", "trace_id="+spans[0].SpanContext().TraceID().String())

		hosttest.Equal(t, "metrics", r.counts(t), map[string]int64{
			"messaging.client.sent.messages nijn ": 1, "messaging.client.sent.messages prices ": 2,
			"messaging.client.consumed.messages billing retried": 1, "messaging.client.consumed.messages billing handled": 1,
			"messaging.client.consumed.messages prices failed": 1, "messaging.client.consumed.messages prices handled": 1,
			"messaging.client.operation.duration": 3, "messaging.process.duration": 4, "nijn.lag": 3, "nijn.reconnects  ": 0,
		})
	})
}

type Patient struct {
	_ listener.Queue `queue:"patient"`
	_ listener.Topic[Keyed]

	runs int
}

type Keyed struct {
	publisher.DomainEvent `topic:"keyed"`
	Key                   int
}

func (p *Patient) On(Keyed) error {
	if p.runs++; p.runs < 3 {
		return listener.Later(time.Hour)
	}
	return nil
}

func TestAWaitThatAHandlerAskedForIsNoLag(t *testing.T) {
	for _, q := range []hostbuilder.Queue{{}, {Partition: "Key"}} {
		r, e := record(), hosttest.InMemory(t)
		h := e.Start(hostbuilder.New().AddListeners(listener.Of[Patient]()).DeclareQueue("patient", q).RegisterDependencies(r.options))
		hosttest.Must(t, h.Publisher().Publish(t.Context(), Keyed{}))
		hosttest.Must(t, e.Bus.(*testbus.Bus).Advance(t.Context(), 3*time.Hour))
		counts := r.counts(t)
		hosttest.Equal(t, "attempts that were put off", counts["messaging.client.consumed.messages patient later"], 2)
		hosttest.Equal(t, "lags", counts["nijn.lag"], 1)
	}
}

func TestAForeignTraceReachesTheReply(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		const id = "00-0123456789abcdef0123456789abcdef-"
		e.Start(hostbuilder.New().AddListeners(listener.Of[Prices]()).RegisterDependencies(record().options))
		reply, err := e.Bus.Call(t.Context(), bus.Message{
			RoutingKey: "prices", CorrelationID: "1", Transient: true, Body: []byte("{}"),
			Headers: bus.Headers{"traceparent": id + "0123456789abcdef-01"},
		})
		hosttest.Must(t, err)
		hosttest.Equal(t, "the reply's trace", fmt.Sprintf("%.36s", reply.Headers["traceparent"]), id)
	})
}

func TestParkingAndReconnectsAreCounted(t *testing.T) {
	proxy, url := proxytest.For(t, rabbittest.URL(t))
	r := record()
	h, err := hostbuilder.New().AddListeners(listener.Of[Billing]()).RegisterDependencies(r.options).
		WithURL(url).WithLogger(hosttest.NewLog(t).Logger).Start()
	hosttest.Must(t, err)
	defer h.Close()
	hosttest.Must(t, h.Publisher().Publish(t.Context(), Ordered{})) // nobody serves its command
	hosttest.Eventually(t, "a parked message", func() bool { return r.counts(t)["messaging.client.consumed.messages billing parked"] == 1 })
	proxy.Cut()
	hosttest.Eventually(t, "two reconnects", func() bool { return r.counts(t)["nijn.reconnects  "] == 2 })
}

func ExampleModule() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	h, err := hostbuilder.New().AddListeners(listener.Of[Prices]()).WithBus(testbus.New()).
		RegisterDependencies(telemetry.Module(), fx.Provide(func() trace.TracerProvider { return provider })).
		Start()
	if err != nil {
		log.Fatal(err)
	}
	_, err = publisher.Send(context.Background(), h.Publisher(), Price{})
	if err := errors.Join(err, h.Close()); err != nil {
		log.Fatal(err)
	}
	for _, s := range spans.Started() {
		fmt.Println(s.SpanKind(), s.Name())
	}
	// Output:
	// client send prices
	// consumer process prices
}

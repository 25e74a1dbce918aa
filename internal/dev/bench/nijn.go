package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/telemetry"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type orderPlaced struct {
	publisher.DomainEvent `topic:"order.placed"`
	order
}

type priceOrder struct {
	publisher.DomainCommand[order] `queue:"commands"`
	order
}

type oneAtATime struct {
	_ listener.Queue `queue:"events"`
	_ listener.Topic[orderPlaced]

	handle func(order)
}

func (l *oneAtATime) OnOrderPlaced(_ context.Context, e orderPlaced) error {
	l.handle(e.order)
	return nil
}

type sixteenAtATime struct {
	_ listener.Queue `queue:"events" concurrency:"16"`
	_ listener.Topic[orderPlaced]

	handle func(order)
}

func (l *sixteenAtATime) OnOrderPlaced(_ context.Context, e orderPlaced) error {
	l.handle(e.order)
	return nil
}

type pricing struct {
	_ listener.Command[priceOrder]

	handle func(order) order
}

func (l *pricing) Price(_ context.Context, c priceOrder) (order, error) {
	return l.handle(c.order), nil
}

// nijnClient uses the public API, and sets nothing but the address and the log level.
type nijnClient struct {
	modules fx.Option
	closers
	url       string
	publisher *publisher.Publisher
}

func builder(url string) *hostbuilder.Builder {
	warnings := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	return hostbuilder.New().WithURL(url).WithLogger(slog.New(warnings))
}

func openNijn(url string) (client, error) { return openNijnWith(url, fx.Options()) }

// openTraced is nijn with OpenTelemetry's SDK: all metrics on, and no trace sampled.
func openTraced(url string) (client, error) {
	return openNijnWith(url, fx.Options(telemetry.Module(), fx.Provide(func() (trace.TracerProvider, metric.MeterProvider) {
		return sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.NeverSample())),
			sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
	})))
}

func openNijnWith(url string, modules fx.Option) (client, error) {
	h, err := builder(url).RegisterDependencies(modules).Start()
	if err != nil {
		return nil, err
	}
	return &nijnClient{closers: closers{h.Close}, url: url, modules: modules, publisher: h.Publisher()}, nil
}

func (c *nijnClient) Publish(ctx context.Context, orders []order) error {
	if len(orders) == 1 {
		return c.publisher.Publish(ctx, orderPlaced{order: orders[0]})
	}
	events := make([]publisher.Message, len(orders))
	for i, o := range orders {
		events[i] = orderPlaced{order: o}
	}
	return c.publisher.Publish(ctx, events...)
}

func (c *nijnClient) Consume(workers int, handle func(order)) error {
	switch workers {
	case 1:
		return c.listen(builder(c.url), func() *oneAtATime { return &oneAtATime{handle: handle} })
	case 16:
		return c.listen(builder(c.url), func() *sixteenAtATime { return &sixteenAtATime{handle: handle} })
	}
	return fmt.Errorf("no listener is tagged concurrency:\"%d\"; add one to nijn.go", workers)
}

func (c *nijnClient) Serve(handle func(order) order) error {
	return c.listen(builder(c.url), func() *pricing { return &pricing{handle: handle} })
}

// listen starts a second host, so that caller and service share no connection.
func (c *nijnClient) listen(b *hostbuilder.Builder, constructor any) error {
	h, err := b.RegisterDependencies(c.modules).AddListeners(listener.OfFunc(constructor)).Start()
	if err == nil {
		c.onClose(h.Close)
	}
	return err
}

func (c *nijnClient) Send(ctx context.Context, o order) (order, error) {
	return publisher.Send(ctx, c.publisher, priceOrder{order: o})
}

package telemetry

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
)

const (
	outcomeKey = "nijn.outcome"
	errorKey   = "error.type"

	// maxDestinations bounds the time series of a program that names queues at run time.
	maxDestinations = 500
)

type instruments struct {
	meter                      metric.Meter
	sent, consumed             metric.Int64Counter
	sendTime, processTime, lag metric.Float64Histogram

	mu         sync.RWMutex
	operations map[operationKey]*operation
}

func newInstruments(meter metric.Meter) (*instruments, error) {
	var errs []error
	count := func(name, what string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(what), metric.WithUnit("{message}"))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, what string, more ...float64) metric.Float64Histogram {
		bounds := append([]float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}, more...)
		h, err := meter.Float64Histogram(name, metric.WithDescription(what), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bounds...))
		errs = append(errs, err)
		return h
	}
	i := &instruments{
		meter: meter, operations: map[operationKey]*operation{},
		sent:        count("messaging.client.sent.messages", "Messages that were published or sent"),
		consumed:    count("messaging.client.consumed.messages", "Attempts at a message, by outcome"),
		sendTime:    seconds("messaging.client.operation.duration", "The time of a Publish or Send"),
		processTime: seconds("messaging.process.duration", "The time of an attempt"),
		lag:         seconds("nijn.lag", "The time from publishing to the first attempt", 30, 60, 300, 3600),
	}
	return i, errors.Join(errs...)
}

// countReconnects reports a driver's reconnects, if it has connections.
func (i *instruments) countReconnects(b bus.Bus) (stop func() error, err error) {
	counter, err := i.meter.Int64ObservableCounter("nijn.reconnects",
		metric.WithDescription("Connections to the broker that were made again"), metric.WithUnit("{connection}"))
	if err != nil {
		return nil, err
	}
	registration, err := i.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveInt64(counter, b.Reconnects())
		return nil
	}, counter)
	if err != nil {
		return nil, err
	}
	return registration.Unregister, nil
}

// operation holds what sending to, or consuming from, one place needs, made once.
type operation struct {
	name       string
	start      []trace.SpanStartOption
	attributes []attribute.KeyValue

	plain, handled labels
}

type operationKey struct {
	send, call  bool
	destination string
}

type labels struct {
	add    []metric.AddOption
	record []metric.RecordOption
}

func (i *instruments) operation(key operationKey) *operation {
	i.mu.RLock()
	op, full := i.operations[key], len(i.operations) >= maxDestinations
	i.mu.RUnlock()
	const other = "(other)"
	switch {
	case op != nil:
		return op
	case full && key.destination != other:
		key.destination = other
		return i.operation(key)
	}

	verb, kind := "process", trace.SpanKindConsumer
	if key.call {
		verb, kind = "send", trace.SpanKindClient
	} else if key.send {
		verb, kind = "send", trace.SpanKindProducer
	}
	op = &operation{name: verb + " " + key.destination, attributes: []attribute.KeyValue{
		attribute.String("messaging.system", "rabbitmq"),
		attribute.String("messaging.operation.name", verb),
		attribute.String("messaging.operation.type", verb),
		attribute.String("messaging.destination.name", key.destination),
	}}
	op.start = []trace.SpanStartOption{trace.WithSpanKind(kind), trace.WithAttributes(op.attributes...)}
	op.plain, op.handled = op.newLabels("", ""), op.newLabels("", host.Handled)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.operations[key] = op
	return op
}

func (op *operation) labels(errorType string, outcome host.Outcome) labels {
	switch {
	case errorType == "" && outcome == "":
		return op.plain
	case errorType == "" && outcome == host.Handled:
		return op.handled
	}
	return op.newLabels(errorType, outcome)
}

func (op *operation) newLabels(errorType string, outcome host.Outcome) labels {
	all := slices.Clone(op.attributes)
	if errorType != "" {
		all = append(all, attribute.String(errorKey, errorType))
	}
	if outcome != "" {
		all = append(all, attribute.String(outcomeKey, string(outcome)))
	}
	set := metric.WithAttributeSet(attribute.NewSet(all...))
	return labels{[]metric.AddOption{set}, []metric.RecordOption{set}}
}

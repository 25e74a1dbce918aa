package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/publisher"
)

// publish is the middleware round Publish and Send.
func (t *telemetry) publish(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
	first := &msgs[0]
	op := t.operation(operationKey{send: true, call: first.IsCall(), destination: cmp.Or(first.Exchange, first.RoutingKey)})
	ctx, span := t.tracer.Start(ctx, op.name, op.start...)
	defer span.End()
	if span.IsRecording() {
		if len(msgs) == 1 {
			span.SetAttributes(describe(first)...)
		} else {
			span.SetAttributes(attribute.Int("messaging.batch.message_count", len(msgs)))
		}
	}
	for i := range msgs {
		inject(ctx, &msgs[i])
	}

	began := time.Now()
	err := next(ctx)
	labels := op.labels(errorType(err), "")
	t.sendTime.Record(ctx, time.Since(began).Seconds(), labels.record...)
	t.sent.Add(ctx, int64(len(msgs)), labels.add...)
	markFailed(span, err)
	return err
}

// attempt is the context of one attempt, which remembers it until its end.
type attempt struct {
	context.Context
	span  trace.Span
	op    *operation
	began time.Time
}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// Begin makes each attempt a child of the span that sent the message, so that retries stay in its trace.
func (t *telemetry) Begin(ctx context.Context, queue string, m *bus.Message, number int) context.Context {
	a := &attempt{op: t.operation(operationKey{destination: queue}), began: time.Now()}
	a.Context, a.span = t.tracer.Start(w3c.Extract(ctx, carrier(m.Headers)), a.op.name, a.op.start...)
	if a.span.IsRecording() {
		a.span.SetAttributes(append(describe(m), attribute.Int("nijn.attempt", number))...)
	}
	if sent := m.Time(); number == 1 && !sent.IsZero() && m.Headers[bus.HeaderNotBefore] == nil {
		t.lag.Record(a.Context, max(a.began.Sub(sent), 0).Seconds(), a.op.plain.record...)
	}
	return a
}

func (t *telemetry) Reply(ctx context.Context, reply *bus.Message) { inject(ctx, reply) }

func (t *telemetry) End(ctx context.Context, outcome host.Outcome, err error) {
	a := ctx.Value(attemptKey{}).(*attempt)
	labels := a.op.labels(errorType(err), outcome)
	t.processTime.Record(a.Context, time.Since(a.began).Seconds(), labels.record...)
	t.consumed.Add(a.Context, 1, labels.add...)
	if a.span.IsRecording() {
		a.span.SetAttributes(attribute.String(outcomeKey, string(outcome)))
	}
	markFailed(a.span, err)
	a.span.End()
}

func markFailed(span trace.Span, err error) {
	if err != nil && span.IsRecording() {
		span.SetAttributes(attribute.String(errorKey, errorType(err)))
		span.SetStatus(codes.Error, fmt.Sprintf("%.1000s", fmt.Sprint(err)))
	}
}

// errorType is one of a few words, since each makes a time series.
func errorType(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, publisher.ErrNoRoute):
		return "no_route"
	case errors.Is(err, publisher.ErrUnavailable), errors.Is(err, publisher.ErrUnknownOutcome):
		return "unavailable"
	}
	return "_OTHER"
}

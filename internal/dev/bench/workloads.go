package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const manyCallers = 64

type workload struct {
	name     string
	messages int // at scale 1
	workers  int // goroutines that call, or handlers that run at once
	batch    int // messages in each call
	drive    func(context.Context, trial) (sample, error)
	// check counts what the broker holds once the client has closed.
	check func(context.Context, trial) error
	only  []string // the contenders that take part, if not all do
}

// callers are the contenders that have request and reply.
var callers = []string{baseline, "nijn-otel", "amqp091", "watermill"}

var workloads = []workload{
	{"publish-64", 16000, manyCallers, 1, publish, allStored, nil},
	{"publish-batch", 20000, 1, 1000, publish, allStored, nil},
	{"publish-1", 2000, 1, 1, publish, allStored, nil},
	{"consume-1", 24000, 1, 1, consume, drained(eventQueue), nil},
	{"consume-16", 24000, 16, 1, consume, drained(eventQueue), nil},
	{"send-64", 10000, manyCallers, 1, send, drained(commandQueue), callers},
	{"send-1", 2000, 1, 1, send, drained(commandQueue), callers},
}

// longWorkloads run only when they are named.
var longWorkloads = []workload{
	{"replay", 1_000_000, 1, 1, replay, streamLeft, []string{baseline, "amqp091"}},
}

// A trial is one run of a workload, scaled, by one client.
type trial struct {
	workload
	broker *broker
	client client
}

// warmUp is how many messages go first, untimed, to open what a client opens on first use.
func (t trial) warmUp() int { return max(t.workers, t.messages/20) }

func publish(ctx context.Context, t trial) (sample, error) {
	return t.timeCalls(ctx, t.client.Publish)
}

func send(ctx context.Context, t trial) (sample, error) {
	handled := newTally(t.warmUp() + t.messages)
	if err := t.client.Serve(func(o order) order { handled.add(o); return o }); err != nil {
		return sample{}, err
	}
	s, err := t.timeCalls(ctx, func(ctx context.Context, orders []order) error {
		reply, err := t.client.Send(ctx, orders[0])
		if err == nil && reply.ID != orders[0].ID {
			return fmt.Errorf("command %d got the reply to %d", orders[0].ID, reply.ID)
		}
		return err
	})
	if err != nil {
		return s, err
	}
	return s, handled.check()
}

func consume(ctx context.Context, t trial) (sample, error) {
	if err := t.broker.fill(ctx, t.messages); err != nil {
		return sample{}, err
	}
	return t.timeHandlers(ctx, func(handle func(order)) error { return t.client.Consume(t.workers, handle) })
}

func (t trial) timeHandlers(ctx context.Context, start func(handle func(order)) error) (sample, error) {
	handled := newTally(t.messages)
	// The clock starts with the first message, which leaves out connecting and declaring.
	began := sync.OnceValue(startMeter)
	if err := start(func(o order) { began(); handled.add(o) }); err != nil {
		return sample{}, err
	}
	select {
	case <-handled.full:
		return began().stop(t.messages), handled.check()
	case <-ctx.Done():
		return sample{}, fmt.Errorf("%w: %w", ctx.Err(), handled.check())
	}
}

func allStored(ctx context.Context, t trial) error {
	if err := t.broker.expect(ctx, eventQueue, t.warmUp()+t.messages); err != nil {
		return err
	}
	return t.broker.checkFirstEvent()
}

func drained(queue string) func(context.Context, trial) error {
	return func(ctx context.Context, t trial) error { return t.broker.expect(ctx, queue, 0) }
}

type call func(context.Context, []order) error

func (t trial) timeCalls(ctx context.Context, f call) (sample, error) {
	orders := newOrders(t.warmUp() + t.messages)
	if _, err := t.share(ctx, orders[:t.warmUp()], f); err != nil {
		return sample{}, err
	}
	began := startMeter()
	latencies, err := t.share(ctx, orders[t.warmUp():], f)
	s := began.stop(t.messages)
	if t.batch == 1 { // a handful of batches has no percentiles
		s.latencies = latencies
	}
	return s, err
}

// share has the workers pass all orders to f, and returns each call's microseconds.
func (t trial) share(ctx context.Context, orders []order, f call) ([]float64, error) {
	latencies := make([]float64, (len(orders)+t.batch-1)/t.batch)
	var taken atomic.Int64
	var workers errgroup.Group
	for range t.workers {
		workers.Go(func() error {
			// With one context for all, callers would contend for its lock.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(latencies) {
					return nil
				}
				began := time.Now()
				if err := f(ctx, orders[i*t.batch:min((i+1)*t.batch, len(orders))]); err != nil {
					return err
				}
				latencies[i] = microseconds(time.Since(began))
			}
			return ctx.Err()
		})
	}
	return latencies, workers.Wait()
}

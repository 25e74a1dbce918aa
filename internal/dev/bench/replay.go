package main

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"runtime/pprof"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

const (
	historyStream  = "history"
	replayPrefetch = 1000
	// The broker still has half a window to send while an ack is on its way.
	replayAckEvery = replayPrefetch / 2
)

// orderRecorded has a topic of its own, which keeps the other workloads' events out of the stream.
type orderRecorded struct {
	publisher.DomainEvent `topic:"order.recorded"`
	order
}

type historian struct {
	_ listener.Queue `queue:"history" kind:"stream" retention:"100GiB"`
	_ listener.Topic[orderRecorded]

	handle func(order)
}

func (l *historian) OnOrderRecorded(_ context.Context, e orderRecorded) error {
	l.handle(e.order)
	return nil
}

// A replayer is a client that can read a stream.
type replayer interface {
	// Replay starts to hand the events stamped at or after from to handle, one at a time.
	Replay(from time.Time, handle func(order)) error
}

func replay(ctx context.Context, t trial) (sample, error) {
	c, ok := t.client.(replayer)
	if !ok {
		return sample{}, errors.New("the contender cannot read a stream")
	}
	if err := t.broker.record(ctx, t.messages); err != nil {
		return sample{}, err
	}
	runtime.GC() // what the filling left is not the contender's
	peak := watchHeap()
	s, err := t.timeHandlers(ctx, func(handle func(order)) error { return c.Replay(t.broker.recordedFrom, handle) })
	s.peakHeap = peak()
	return s, err
}

func streamLeft(ctx context.Context, t trial) error {
	// No run may start from another's saved place.
	_, err := t.broker.ch.QueueDelete(historyStream+".position", false, false, false)
	return errors.Join(err, t.broker.expect(ctx, historyStream+".error", 0))
}

// record fills the stream with n events, the first time that it is called.
func (b *broker) record(ctx context.Context, n int) (err error) {
	if !b.recordedFrom.IsZero() {
		return nil
	}
	pprof.SetGoroutineLabels(context.Background())
	defer pprof.SetGoroutineLabels(ctx)

	h, err := builder(b.url).AddListeners(listener.Of[historian]()).CreateHost()
	if err != nil {
		return err
	}
	if err := errors.Join(h.RegisterListeners(ctx), h.Close()); err != nil {
		return err
	}
	sender, err := builder(b.url).Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sender.Close()) }()
	b.recordedFrom = time.Now()
	const batch = 1000
	for done := 0; done < n; done += batch {
		var events []publisher.Message
		for _, o := range newOrders(min(batch, n-done)) {
			o.ID += int64(done)
			events = append(events, orderRecorded{order: o})
		}
		if err := sender.Publisher().Publish(ctx, events...); err != nil {
			return err
		}
	}
	return nil
}

func (c *nijnClient) Replay(from time.Time, handle func(order)) error {
	return c.listen(builder(c.url).ListenFrom(from), func() *historian { return &historian{handle: handle} })
}

func (c *handWritten) Replay(from time.Time, handle func(order)) error {
	// The broker seeks by whole seconds, so the stamp decides. What has none is no event.
	first, handled := from.UnixNano(), 0
	return c.read(historyStream, replayPrefetch, 1, amqp.Table{"x-stream-offset": from}, func(d *amqp.Delivery) error {
		if stamp, _ := d.Headers[bus.HeaderTime].(int64); stamp >= first {
			var o order
			if err := json.Unmarshal(d.Body, &o); err != nil {
				return err
			}
			handle(o)
		}
		if handled++; handled%replayAckEvery != 0 {
			return nil
		}
		return d.Ack(true)
	})
}

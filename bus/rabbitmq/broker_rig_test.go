package rabbitmq_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/wait"
)

// rig is a bus on a broker with some limit.
type rig struct {
	*testing.T
	*rabbitmq.Bus
	ctx context.Context
}

func newRig(t *testing.T, url string, s bus.Settings) rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return rig{t, open(t, rabbitmq.Config{Settings: s, URLs: []string{url}}), ctx}
}

func classic(name string) bus.Queue { return bus.Queue{Name: name, Kind: bus.Classic} }

// consume reads the first of the queues, and declares all.
func (r rig) consume(queues ...bus.Queue) bus.Consumer {
	r.Helper()
	c, err := r.Consume(r.ctx, bus.Subscription{Queue: queues[0].Name, Workers: 8, Topology: bus.Topology{Queues: queues}})
	must(r, err)
	return c
}

func (r rig) next(c bus.Consumer) *bus.Delivery {
	r.Helper()
	select {
	case d := <-c.Deliveries():
		return d
	case <-r.ctx.Done():
		r.Fatalf("no delivery came; the consumer's health: %v", c.Health())
		return nil
	}
}

func (r rig) until(what string, done func() bool) {
	r.Helper()
	for !done() {
		if !wait.For(r.ctx, 10*time.Millisecond) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r rig) fails(what string, err, want error, text string) {
	r.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		r.Fatalf("%s = %v, want %q with %q", what, err, want, text)
	}
}

func (r rig) keptItsConnections() {
	r.Helper()
	if n := r.Reconnects(); n > 0 {
		r.Errorf("the bus lost %d connections, want none", n)
	}
}

func (r rig) answer(d *bus.Delivery) error {
	defer d.Ack()
	return r.Reply(r.ctx, d.ReplyTo, bus.Message{CorrelationID: d.CorrelationID, Body: d.Body})
}

// startCall returns where the call's error will be.
func (r rig) startCall(request bus.Message) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := r.Call(r.ctx, request)
		result <- err
	}()
	return result
}

// refusesAlone checks that each way to send bad fails with ErrLimit, and that the
// calls under way and the other messages of its bus do not notice.
func (r rig) refusesAlone(bad bus.Message, cause string) {
	r.Helper()
	c := r.consume(classic("q"))
	transient := r.startCall(bus.Message{RoutingKey: "q", CorrelationID: "transient", Transient: true})
	stored := r.startCall(bus.Message{RoutingKey: "q", CorrelationID: "stored"})
	first, second := r.next(c), r.next(c)

	bad.RoutingKey, bad.CorrelationID = "q", first.CorrelationID
	r.fails("Reply", r.Reply(r.ctx, first.ReplyTo, bad), bus.ErrLimit, cause)
	r.fails("Publish", r.Publish(r.ctx, bus.Message{RoutingKey: "q", ID: "in a bad batch"}, bad), bus.ErrLimit, cause)
	bad.CorrelationID = "bad"
	for _, bad.Transient = range []bool{true, false} {
		r.fails("Call", <-r.startCall(bad), bus.ErrLimit, cause)
	}

	must(r, errors.Join(r.answer(first), r.answer(second), <-transient, <-stored))
	must(r, r.Publish(r.ctx, bus.Message{RoutingKey: "q", ID: "good"}))
	if d := r.next(c); d.ID != "good" {
		r.Errorf("message %q was stored, want only the good one", d.ID)
	}
	r.keptItsConnections()
}

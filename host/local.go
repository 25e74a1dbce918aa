package host

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/model/contract"
)

// maxLocalDepth ends a command that calls itself without end.
const maxLocalDepth = 100

// selfAware is the bus as the host's publisher sees it. A handler's call to a
// queue of its own host goes through the broker like any other, except where
// it could then never be answered: while the host is stopping, or when the
// caller is one of that queue's handlers and no other is free.
type selfAware struct {
	bus.Bus
	host *MicroserviceHost
}

func (b selfAware) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	caller, h := delivery.From(ctx), b.host
	if caller == nil || caller.Host != h.handling || !request.Transient || request.Exchange != "" {
		return b.Bus.Call(ctx, request)
	}
	queues := *h.listening.Load()
	i := slices.IndexFunc(queues, func(q *queue) bool { return q.Name == request.RoutingKey && q.Carries != contract.Event })
	if i < 0 {
		return b.Bus.Call(ctx, request)
	}
	q := queues[i]
	nested := caller.Queue == q.Name
	if (!nested || len(q.slots) < cap(q.slots)) && q.awaited.enter() {
		defer q.awaited.leave()
	} else if h.localCalls.TryAcquire(1) {
		return q.callLocally(ctx, request, nested)
	}
	return b.Bus.Call(ctx, request)
}

// localCall is a command that is handled without the broker, and its receipt.
type localCall struct {
	borrowed bool // it runs in its caller's slot
	depth    int
	reply    chan bus.Message
}

func (*localCall) Ack()                                     {}
func (*localCall) Move(string, bus.Headers) error           { return nil } // its caller has the error
func (*localCall) Hold(context.Context, time.Duration) bool { return false }

// callLocally releases one of the host's localCalls when the handler has ended.
func (q *queue) callLocally(ctx context.Context, request bus.Message, nested bool) (bus.Message, error) {
	release := func() { q.host.localCalls.Release(1) }
	call := &localCall{borrowed: nested, depth: delivery.From(ctx).Depth + 1, reply: make(chan bus.Message, 1)}
	err := request.Check(q.host.config.Settings.MaxBody)
	if call.depth > maxLocalDepth {
		err = fmt.Errorf("%w: commands are nested more than %d deep; end the recursion", bus.ErrLimit, maxLocalDepth)
	}
	if err != nil {
		release()
		return bus.Message{}, err
	}

	request.ReplyTo = "local"
	one := make(chan *bus.Delivery, 1)
	one <- &bus.Delivery{Message: request, Receipt: call}
	close(one)
	go (&worker{queue: q, deliveries: one, working: q.host.handling, done: release, local: call}).work(nil)

	select {
	case reply := <-call.reply:
		return reply, nil
	case <-ctx.Done():
		return bus.Message{}, fmt.Errorf("%w: no reply: %w", bus.ErrUnknownOutcome, ctx.Err())
	}
}

// awaited counts the calls of the host's own handlers that are on their way
// to a queue through the broker. The queue must go on consuming until they end.
type awaited struct {
	mu    sync.Mutex
	calls int
	stop  func() // set once the queue is to stop
}

func (a *awaited) enter() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop == nil {
		a.calls++
	}
	return a.stop == nil
}

func (a *awaited) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.calls--; a.calls == 0 && a.stop != nil {
		a.stop()
	}
}

// then lets no call enter, and runs stop once the last has left.
func (a *awaited) then(stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop = stop; a.calls == 0 {
		stop()
	}
}

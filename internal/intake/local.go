package intake

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/model/contract"
)

// maxLocalDepth ends a command that calls itself without end.
const maxLocalDepth = 100

// SelfAware returns b as the host's publisher sees it. A handler's call to a queue
// of its own host goes through the broker like any other, except where it could
// then never be answered: while the host is stopping or paused for a suspect, or
// when the caller is one of that queue's handlers and no other is free.
func (in *Intake) SelfAware(b bus.Bus) bus.Bus { return selfAware{b, in} }

type selfAware struct {
	bus.Bus
	intake *Intake
}

func (b selfAware) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	caller, in := delivery.From(ctx), b.intake
	if caller == nil || caller.Host != in.config.Handling || !request.Transient || request.Exchange != "" {
		return b.Bus.Call(ctx, request)
	}
	queues := in.all()
	i := slices.IndexFunc(queues, func(q *queue) bool { return q.route.Name == request.RoutingKey && q.route.Carries != contract.Event })
	if i < 0 {
		return b.Bus.Call(ctx, request)
	}
	q := queues[i]
	nested, free := caller.Queue == q.route.Name, true
	if nested {
		q.locked(func() { free = q.hasRoom() && (len(q.ready) == 0 || !q.ready[0].runsAlone()) })
	}
	if free && !in.paused.Load() && q.awaited.enter() {
		defer q.awaited.leave()
	} else if in.localCalls.TryAcquire(1) {
		return q.callLocally(ctx, request, nested)
	}
	return b.Bus.Call(ctx, request)
}

// callLocally releases one of the host's localCalls when the handler has ended.
// A nested call runs in its caller's place.
func (q *queue) callLocally(ctx context.Context, request bus.Message, nested bool) (bus.Message, error) {
	in, replies := q.intake, make(chan bus.Message, 1)
	local := &dispatch.Local{Depth: delivery.From(ctx).Depth + 1, Reply: replies}
	err := request.Check(in.config.Bus.Settings().MaxBody)
	if local.Depth > maxLocalDepth {
		err = fmt.Errorf("%w: commands are nested more than %d deep; end the recursion", bus.ErrLimit, maxLocalDepth)
	}
	if err != nil {
		in.localCalls.Release(1)
		return bus.Message{}, err
	}

	// Its verdict is not carried out: there is nothing to settle, and its caller has any error.
	request.ReplyTo = "local"
	go func() {
		defer in.localCalls.Release(1)
		if !nested {
			defer q.takePlace()()
		}
		attempt := q.pipeline.NewAttempt()
		run := func() {
			attempt.Run(in.config.Handling, []*dispatch.Job{{Delivery: &bus.Delivery{Message: request}, Local: local}})
		}
		for !returns(run) {
			run = attempt.Resume
		}
	}()

	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		return bus.Message{}, fmt.Errorf("%w: no reply: %w", bus.ErrUnknownOutcome, ctx.Err())
	}
}

// returns runs f on a goroutine of its own, and reports false if f ends that.
func returns(f func()) (returned bool) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		f()
		returned = true
	}()
	<-ended
	return returned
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

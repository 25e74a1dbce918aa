package intake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/delivery"
	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// maxLocalDepth ends a command that calls itself without end.
const maxLocalDepth = 100

// SelfAware returns b as the host's publisher sees it. A handler's call to a queue
// of its own host goes through the broker like any other, except where it might
// then never be answered: while the host is stopping or paused for a suspect, when
// the caller is one of that queue's handlers and no other is free, or when that
// queue's workers may all be waiting for the database connection that the caller has.
//
// b is the driver, or a plugin's wrapper round it.
func (in *Intake) SelfAware(b, driver bus.Bus) bus.Bus { return &selfAware{b, driver, in} }

type selfAware struct {
	bus.Bus
	driver bus.Bus
	intake *Intake
}

// Unwrap lets a transaction on the driver take what is published here.
func (b *selfAware) Unwrap() bus.Bus { return b.driver }

func (b *selfAware) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	caller, in := delivery.From(ctx), b.intake
	if caller == nil || caller.Host != in.config.Handling {
		return b.Bus.Call(ctx, request)
	}
	q := in.serving(&request)
	above := b.transactionAbove(ctx, caller)
	if headers, holder := request.Headers, above.Holder; holder != "" {
		request.Headers = bus.Headers{}
		maps.Copy(request.Headers, headers)
		if request.Headers[delivery.HeaderHolder] = holder; q != nil {
			request.Headers[delivery.HeaderHolder] = delivery.OwnService + holder
		}
	}
	viaBroker := func() (bus.Message, error) {
		if above.Calling != nil {
			own := ""
			if q != nil {
				own = q.route.Name
			}
			defer above.Calling(own)()
		}
		return b.Bus.Call(ctx, request)
	}
	if q == nil || !request.Transient {
		return viaBroker()
	}
	nested := caller.Queue == q.route.Name
	free := above.Holder == "" || q.route.Ordered || !above.SmallPool && !slices.ContainsFunc(q.route.Handlers, func(h *routes.Handler) bool { return h.Inbox })
	if nested && free {
		q.locked(func() { free = q.hasRoom() && (len(q.ready) == 0 || !q.ready[0].runsAlone()) })
	}
	if free && !in.paused.Load() && q.awaited.enter() {
		defer q.awaited.leave()
	} else if in.localCalls.TryAcquire(1) {
		return q.callLocally(ctx, request, nested)
	}
	return viaBroker()
}

// serving returns the host's queue to which a command is addressed, or nil.
func (in *Intake) serving(request *bus.Message) *queue {
	for _, q := range in.all() {
		if request.Exchange == "" && q.route.Name == request.RoutingKey && q.route.Carries != contract.Event {
			return q
		}
	}
	return nil
}

// transactionAbove returns the inbox transaction that waits for the call, if one does:
// the caller's, or that of the caller's caller, of which only the holder is known.
func (b *selfAware) transactionAbove(ctx context.Context, caller *delivery.Context) delivery.Sink {
	if sink := delivery.SinkFor(ctx, b); sink != nil && sink.Holder != "" {
		return *sink
	}
	header, _ := caller.Message.Headers.Text(delivery.HeaderHolder)
	if holder, own := strings.CutPrefix(header, delivery.OwnService); own {
		return delivery.Sink{Holder: holder}
	}
	return delivery.Sink{}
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
		var waiter dispatch.Waiter
		if !nested {
			defer q.takePlace()()
			waiter.LendPlace = q.lendPlace
		}
		attempt := q.pipeline.NewAttempt()
		run := func() {
			attempt.Run(in.config.Handling, []*dispatch.Job{{Delivery: &bus.Delivery{Message: request}, Local: local, Waiter: &waiter}})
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

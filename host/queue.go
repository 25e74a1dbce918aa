package host

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/contract"
	"github.com/nijn/nijn/internal/routes"
)

// queue runs the handlers of one queue.
type queue struct {
	*routes.Queue
	host     *MicroserviceHost
	log      *slog.Logger
	consumer bus.Consumer
	skips

	byName        map[string][]*handler // for each name, its handlers and the raw ones
	raw, nameless []*handler
	exchanges     map[string]bool // those that the handlers subscribe on

	// slots holds a token for each running task or command, since local calls run beside the workers.
	slots   chan struct{}
	awaited awaited

	workers []worker
	left    atomic.Int64  // workers that have not ended
	idle    chan struct{} // closed when none is left
	// working ends when workers are to start on nothing more.
	working context.Context
	quit    context.CancelFunc
}

func (h *MicroserviceHost) attach(ctx context.Context, route *routes.Queue) (*queue, error) {
	consumer, err := h.bus.Consume(ctx, bus.Subscription{
		Queue: route.Name, Topology: route.Topology, Workers: route.Concurrency, Prefetch: route.Prefetch,
	})
	if err != nil {
		return nil, err
	}
	q := &queue{
		Queue: route, host: h, log: h.log.With("queue", route.Name), consumer: consumer,
		byName: map[string][]*handler{}, exchanges: map[string]bool{},
		workers: make([]worker, route.Concurrency), idle: make(chan struct{}),
	}
	q.working, q.quit = context.WithCancel(context.Background())
	q.reportTo(q.log, h.config.ListenFrom)
	if route.Carries != contract.Event {
		q.slots = make(chan struct{}, route.Concurrency)
	}
	handlers := make([]*handler, len(route.Handlers))
	for i, r := range route.Handlers {
		handlers[i] = newHandler(r, h.factories[r.Listener], codec.Of(h.bus.Settings()))
	}
	q.index(handlers)
	return q, nil
}

func (q *queue) startWorkers() {
	q.left.Store(int64(len(q.workers)))
	done := func() {
		if q.left.Add(-1) == 0 {
			close(q.idle)
		}
	}
	for i := range q.workers {
		w := &q.workers[i]
		w.queue, w.deliveries, w.working, w.done = q, q.consumer.Deliveries(), q.working, done
		go w.work(nil)
	}
	q.log.Info("listening", "listeners", listenerNames(q.Queue), "concurrency", q.Concurrency)
}

// stop takes no more messages, and goes on with those it has fetched for no longer than grace.
func (q *queue) stop(grace time.Duration) {
	q.awaited.then(func() {
		q.consumer.Stop()
		timer := time.AfterFunc(grace, q.quit)
		context.AfterFunc(q.working, func() { timer.Stop() })
	})
}

// running names the handlers that are at work.
func (q *queue) running() (names []string) {
	for i := range q.workers {
		if h := q.workers[i].running.Load(); h != nil {
			if name := fmt.Sprintf("%s on queue %q", h.Name, q.Name); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func describeQueue(q *routes.Queue) string {
	return fmt.Sprintf("%s on queue %q", listenerNames(q), q.Name)
}

func listenerNames(q *routes.Queue) string {
	var names []string
	for _, h := range q.Handlers {
		names = append(names, h.Listener.Name)
	}
	return strings.Join(slices.Compact(names), ", ")
}

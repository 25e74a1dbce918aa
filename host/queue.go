package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/contract"
	"github.com/nijn/nijn/internal/routes"
)

// queue runs the handlers of one queue.
type queue struct {
	*routes.Queue
	host     *MicroserviceHost
	log      *slog.Logger
	consumer bus.Consumer
	handlers []*handler
	byName   map[string][]*handler // for each name, its handlers and the raw ones
	raw      []*handler
	skipped  *tally // events from before ListenFrom, or commands past their deadline

	workers []worker
	left    atomic.Int64  // workers that have not ended
	idle    chan struct{} // closed when none is left
	// working ends when workers are to start on nothing more.
	working context.Context
	quit    context.CancelFunc
}

// worker is one goroutine's place, where a drain can see what it runs.
type worker struct {
	running atomic.Pointer[handler]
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
		byName: map[string][]*handler{}, workers: make([]worker, route.Concurrency), idle: make(chan struct{}),
	}
	q.working, q.quit = context.WithCancel(context.Background())
	q.skipped = &tally{report: q.reportOldEvents}
	if route.Carries == contract.Command {
		q.skipped.report = q.reportExpiredCommands
	}
	for _, r := range route.Handlers {
		q.index(newHandler(r, h.factories[r.Listener]))
	}
	return q, nil
}

func (q *queue) index(h *handler) {
	q.handlers = append(q.handlers, h)
	if h.Raw {
		q.raw = append(q.raw, h)
		for name := range q.byName {
			q.byName[name] = append(q.byName[name], h)
		}
		return
	}
	for _, name := range h.Names {
		if q.byName[name] == nil {
			q.byName[name] = slices.Clone(q.raw)
		}
		q.byName[name] = append(q.byName[name], h)
	}
}

// candidates returns the handlers that take a message of this name, in order.
func (q *queue) candidates(name string) []*handler {
	if name == "" {
		return q.handlers
	}
	if named, ok := q.byName[name]; ok {
		return named
	}
	return q.raw
}

func (q *queue) startWorkers() {
	q.left.Store(int64(len(q.workers)))
	for i := range q.workers {
		go q.work(&q.workers[i], nil)
	}
	q.log.Info("listening", "listeners", listenerNames(q.Queue), "concurrency", q.Concurrency)
}

var errGoexit = errors.New("the handler ended its goroutine, as runtime.Goexit and t.Fatal do")

// work ends when the consumer has no more, or at quit. The drain waits for it.
// If a handler ends the goroutine, a new one takes over, beginning with that job.
func (q *queue) work(w *worker, j *job) {
	defer func() {
		if j != nil {
			if v := recover(); v != nil {
				panic(v) // handlers' panics are caught earlier; this one is the host's
			}
			if h := w.running.Swap(nil); h != nil {
				j.fail(h, errGoexit)
				go q.work(w, j)
				return
			}
			j.fail(nil, errGoexit)
			q.settle(j)
			go q.work(w, nil)
		} else if q.left.Add(-1) == 0 {
			close(q.idle)
		}
	}()
	if j != nil {
		if q.Carries != contract.Command {
			q.runEvent(j) // its other handlers
		}
		q.settle(j)
		j = nil
	}
	deliveries := q.consumer.Deliveries()
	for d := q.next(deliveries); d != nil; d = q.next(deliveries) {
		j = q.newJob(w, d)
		q.process(j)
		q.settle(j)
		j = nil
	}
}

func (q *queue) next(deliveries <-chan *bus.Delivery) *bus.Delivery {
	if q.working.Err() != nil {
		return nil
	}
	select {
	case d := <-deliveries:
		return d
	default:
	}
	select {
	case d := <-deliveries:
		return d
	case <-q.working.Done():
		return nil
	}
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

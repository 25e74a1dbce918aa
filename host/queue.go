package host

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/routes"
)

// queue runs the handlers of one queue.
type queue struct {
	*routes.Queue
	host *MicroserviceHost
	log  *slog.Logger
	skips

	byName                  map[string][]*handler // for each name, its handlers and the raw ones
	handlers, raw, nameless []*handler
	exchanges               map[string]bool // those that the handlers subscribe on

	// slots holds a token for each running message, where more than one source's workers can run them.
	slots      chan struct{}
	batchSlots chan struct{} // the same, for each running batch
	awaited    awaited

	mu       sync.Mutex
	attached []*source

	// doubtful is set once a retry in place has lost its message. Those behind it
	// that the broker has taken back as well must not run before it comes again.
	doubtful atomic.Bool

	replaying    atomic.Bool // it has yet to join its own queue
	overlap      atomic.Pointer[overlap]
	begun, ended atomic.Uint64 // deliveries

	busy atomic.Int64  // sources and reporters that have not ended
	idle chan struct{} // closed when none is left
	// taking ends at stop, and working when workers are to start on nothing more.
	taking, working  context.Context
	stopTaking, quit context.CancelFunc
}

func (h *MicroserviceHost) newQueue(route *routes.Queue) *queue {
	q := &queue{
		Queue: route, host: h, log: h.log.With("queue", route.Name),
		byName: map[string][]*handler{}, exchanges: map[string]bool{}, idle: make(chan struct{}),
	}
	q.working, q.quit = context.WithCancel(context.Background())
	q.taking, q.stopTaking = context.WithCancel(q.working)
	q.reportTo(q.log, h.config.ListenFrom)
	if route.Batch > 0 {
		q.batchSlots = make(chan struct{}, route.Concurrency)
	} else if route.Carries != contract.Event || route.Returns != "" {
		q.slots = make(chan struct{}, route.Concurrency)
	}
	handlers := make([]*handler, len(route.Handlers))
	for i, r := range route.Handlers {
		handlers[i] = newHandler(r, h.factories[r.Listener], codec.Of(h.bus.Settings()))
		if handlers[i].middleware = h.middleware; r.Inbox {
			handlers[i].middleware = append(slices.Clip(h.middleware), h.inbox)
		}
	}
	q.index(handlers)
	return q
}

// attach opens the queue's first sources.
func (q *queue) attach(ctx context.Context) (err error) {
	// A stream has a history of its own.
	if r := q.host.config.Replay; r != nil && q.Carries == contract.Event && q.Kind != bus.Stream {
		return q.openReplay(ctx, *r)
	}
	if _, err = q.openOwn(ctx); err == nil && q.Returns != "" {
		_, err = q.open(ctx, q.subscription(q.Returns), nil)
	}
	return err
}

func (q *queue) startWorkers() {
	q.log.Info("listening", "listeners", listenerNames(q.Queue), "concurrency", q.Concurrency)
	q.busy.Add(1)
	defer q.release()
	for i, s := range q.sources() {
		if s.replay != nil || q.Kind == bus.Stream && i == 0 {
			q.busy.Add(1)
			go q.report(s)
		}
		q.start(s)
	}
}

func (q *queue) health() error {
	for _, s := range q.sources() {
		if err := s.Health(); err != nil && (s.replay == nil || q.replaying.Load()) {
			return err
		}
	}
	return nil
}

// stop takes no more messages, and goes on with those it has fetched for no longer than grace.
func (q *queue) stop(grace time.Duration) {
	q.awaited.then(func() {
		q.stopTaking()
		for _, s := range q.sources() {
			s.Stop()
		}
		timer := time.AfterFunc(grace, q.quit)
		context.AfterFunc(q.working, func() { timer.Stop() })
	})
}

// running names the handlers that are at work.
func (q *queue) running() (names []string) {
	for _, s := range q.sources() {
		for i := range s.workers {
			if h := s.workers[i].running.Load(); h != nil {
				if name := fmt.Sprintf("%s on queue %q", h.Name, q.Name); !slices.Contains(names, name) {
					names = append(names, name)
				}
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

package host_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

var errOutage = errors.New("the partner is down")

type Fare struct {
	publisher.DomainEvent `topic:"fare"`
	N, Key                int
}

// fareHandler is called with the name of the listener's method.
type fareHandler func(ctx context.Context, method string, fares ...Fare) error

type Fares struct {
	_      listener.Queue `queue:"fares"`
	_      listener.Topic[Fare]
	Handle fareHandler `inject:""`
}

func (l *Fares) On(ctx context.Context, f Fare) error { return l.Handle(ctx, "On", f) }

type FareBatches struct {
	_      listener.Queue `queue:"fares"`
	_      listener.Topic[Fare]
	Handle fareHandler `inject:""`
}

func (l *FareBatches) On(ctx context.Context, f []Fare) error { return l.Handle(ctx, "On", f...) }

type FareChain struct {
	_      listener.Queue       `queue:"fares"`
	_      listener.Topic[Fare] `method:"Quote" step:"1"`
	_      listener.Topic[Fare] `method:"Book" step:"2" onerror:"continue"`
	_      listener.Topic[Fare] `method:"Mail" step:"3"`
	Handle fareHandler          `inject:""`
}

func (l *FareChain) Quote(ctx context.Context, f Fare) error { return l.Handle(ctx, "Quote", f) }
func (l *FareChain) Book(ctx context.Context, f Fare) error  { return l.Handle(ctx, "Book", f) }
func (l *FareChain) Mail(ctx context.Context, f Fare) error  { return l.Handle(ctx, "Mail", f) }

// fareQueues are the kinds of queue that each part of the flow has to fit.
var fareQueues = map[string]hostbuilder.Queue{
	"one worker":         {},
	"many workers":       {Concurrency: 8},
	"fixed prefetch":     {Concurrency: 2, Prefetch: 16},
	"no retries":         {Retry: []time.Duration{}},
	"a long retry":       {Retry: []time.Duration{24 * time.Hour}},
	"a short retry":      {Retry: []time.Duration{time.Second}},
	"partition":          {Partition: "Key"},
	"ordered":            {Ordered: true},
	"stream":             {Kind: bus.Stream},
	"stream, no retries": {Kind: bus.Stream, Retry: []time.Duration{}},
	"partitioned stream": {Kind: bus.Stream, Partition: "Key"},
	"temporary":          {Temporary: true},
	"per instance":       {PerInstance: true},
	"no ack":             {NoAck: true},
}

// fareRun is one message in one call of a handler.
type fareRun struct {
	Fare
	method  string
	attempt int
	at      time.Duration // since the test began, on the bus's clock
}

// clocked is a test bus in a bubble, where no time passes but what a test advances.
type clocked struct {
	*hosttest.Env
	t     *testing.T
	bus   *testbus.Bus
	began time.Time
	sent  int

	mu   sync.Mutex
	runs []fareRun
}

func withClock(t *testing.T, test func(*testing.T, *clocked)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := hosttest.InMemory(t)
		b := env.Bus.(*testbus.Bus)
		test(t, &clocked{Env: env, t: t, bus: b, began: b.Now()})
	})
}

// onFareQueues runs test for each of the fareQueues that fits, or for all if that is nil.
func onFareQueues(t *testing.T, fits func(hostbuilder.Queue) bool, test func(*testing.T, *clocked, hostbuilder.Queue)) {
	for name, q := range fareQueues {
		if fits == nil || fits(q) {
			t.Run(name, func(t *testing.T) { withClock(t, func(t *testing.T, c *clocked) { test(t, c, q) }) })
		}
	}
}

func (c *clocked) builder(l listener.Definition, q hostbuilder.Queue, handle func(context.Context, fareRun) error) *hostbuilder.Builder {
	record := func(ctx context.Context, method string, fares ...Fare) (err error) {
		for i, f := range fares {
			run := fareRun{f, method, listener.Deliveries(ctx)[i].Attempt, listener.Now(ctx).Sub(c.began)}
			c.mu.Lock()
			c.runs = append(c.runs, run)
			c.mu.Unlock()
			if err == nil && handle != nil {
				err = handle(ctx, run)
			}
		}
		return err
	}
	return hostbuilder.New().AddListeners(l).DeclareQueue("fares", q).RegisterDependencies(fx.Supply(fareHandler(record)))
}

// start takes a nil handle for one that succeeds.
func (c *clocked) start(q hostbuilder.Queue, handle func(context.Context, fareRun) error) *host.MicroserviceHost {
	return c.Start(c.builder(listener.Of[Fares](), q, handle))
}

// send publishes a fare for each key, numbered from 1 on.
func (c *clocked) send(keys ...int) {
	c.t.Helper()
	var msgs []publisher.Message
	for _, key := range keys {
		c.sent++
		msgs = append(msgs, Fare{N: c.sent, Key: key})
	}
	hosttest.Must(c.t, publisher.New(c.bus).Publish(c.t.Context(), msgs...))
}

func wrapBus(wrap func(bus.Bus) bus.Bus) fx.Option {
	return host.ProvidePlugin(func() host.Plugin {
		return host.Plugin{Bus: func(b bus.Bus, _ *slog.Logger) bus.Bus { return wrap(b) }}
	})
}

func distinctKeys(n int) []int {
	keys := make([]int, n)
	for i := range keys {
		keys[i] = i
	}
	return keys
}

func (c *clocked) wait() {
	c.t.Helper()
	hosttest.Must(c.t, c.bus.Wait(c.t.Context()))
}

func (c *clocked) advance(d time.Duration) {
	c.t.Helper()
	hosttest.Must(c.t, c.bus.Advance(c.t.Context(), d))
}

// take returns the runs since the last call.
func (c *clocked) take() (runs []fareRun) {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs, c.runs = c.runs, nil
	return runs
}

func each[T any](runs []fareRun, part func(fareRun) T) (parts []T) {
	for _, r := range runs {
		parts = append(parts, part(r))
	}
	return parts
}

func number(r fareRun) int           { return r.N }
func method(r fareRun) string        { return r.method }
func attempt(r fareRun) int          { return r.attempt }
func moment(r fareRun) time.Duration { return r.at }

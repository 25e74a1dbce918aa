// Package hosttest runs one test of a host on the test bus and on RabbitMQ.
//
// Call [Main] from TestMain, and [OnEachBus] in each test.
package hosttest

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/testbus"
)

// Main is [rabbittest.Main], and also fails if the tests leave a goroutine behind.
func Main(m *testing.M) int {
	if code := rabbittest.Main(m); code != 0 {
		return code
	}
	// Idle connections to the broker's management API are not the host's.
	if err := goleak.Find(goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"),
		goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// Env is an empty broker, for one test.
type Env struct {
	Bus bus.Bus
	// Log holds what the bus and the hosts from [Env.Start] have logged.
	Log *Log
	t   *testing.T
}

// OnEachBus runs test on a test bus and on an empty RabbitMQ vhost, in
// parallel with each other and with other tests.
func OnEachBus(t *testing.T, test func(*testing.T, *Env)) {
	t.Parallel()
	t.Run("testbus", func(t *testing.T) {
		t.Parallel()
		test(t, InMemory(t))
	})
	t.Run("rabbitmq", func(t *testing.T) {
		t.Parallel()
		log := NewLog(t)
		b, err := rabbitmq.New(rabbitmq.Config{URLs: []string{rabbittest.URL(t)}, Logger: log.Logger})
		Must(t, err)
		t.Cleanup(func() { Must(t, b.Close()) })
		test(t, &Env{Bus: b, Log: log, t: t})
	})
}

// InMemory returns an Env on a test bus. It works inside testing/synctest.
func InMemory(t *testing.T, opts ...testbus.Option) *Env {
	return &Env{Bus: testbus.New(opts...), Log: NewLog(t), t: t}
}

// Create makes b's host, on the Env's bus and log. It is closed when the test
// ends; a test that cares for the result calls Close itself.
func (e *Env) Create(b *hostbuilder.Builder) *host.MicroserviceHost {
	e.t.Helper()
	h, err := b.WithBus(e.Bus).WithLogger(e.Log.Logger).CreateHost()
	Must(e.t, err)
	e.t.Cleanup(func() { _ = h.Close() })
	return h
}

// Start is [Env.Create], and returns once the host listens.
func (e *Env) Start(b *hostbuilder.Builder) *host.MicroserviceHost {
	e.t.Helper()
	h := e.Create(b)
	Must(e.t, h.StartListening(e.t.Context()))
	return h
}

// Put publishes messages as a foreign sender would.
func (e *Env) Put(msgs ...bus.Message) {
	e.t.Helper()
	Must(e.t, e.Bus.Publish(e.t.Context(), msgs...))
}

// Take waits for the next n messages of a quorum queue, such as an error
// queue, and removes them. The queue is declared if it is missing.
func (e *Env) Take(queue string, n int) []bus.Message {
	e.t.Helper()
	consumer, err := e.Bus.Consume(e.t.Context(), bus.Subscription{
		Queue: queue, Topology: bus.Topology{Queues: []bus.Queue{{Name: queue, Kind: bus.Quorum}}}, Workers: 1, Prefetch: n,
	})
	Must(e.t, err)
	defer func() { Must(e.t, consumer.Close(e.t.Context())) }()
	taken := make([]*bus.Delivery, n)
	for i := range taken {
		taken[i] = Receive(e.t, consumer.Deliveries())
	}
	// With the prefetch full and no more asked for, the messages behind stay untouched.
	consumer.Stop()
	msgs := make([]bus.Message, n)
	for i, d := range taken {
		msgs[i] = d.Message
		d.Ack()
	}
	return msgs
}

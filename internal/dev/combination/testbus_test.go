package combination

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// memory is a test bus, on which instances are hosts in this process.
type memory struct {
	t   *testing.T
	bus *testbus.Bus
}

func newMemory(t *testing.T, s setup) *memory {
	return &memory{t, testbus.New(testbus.WithSettings(bus.Settings{Prefix: s.prefix}))}
}

func (m *memory) builder() *hostbuilder.Builder {
	return hostbuilder.New().WithBus(m.bus).WithLogger(slog.New(slog.DiscardHandler))
}

func (m *memory) publisher() *publisher.Publisher { return publisher.New(m.bus) }

func (m *memory) start(c service.Config) instance {
	s, err := service.Start(m.builder(), c)
	must(m.t, err)
	m.t.Cleanup(func() { _ = s.Close() }) // the stage has seen the result, unless the test failed first
	return &hosted{s, m.bus}
}

func (m *memory) parked() (all []parking) {
	for _, msg := range m.bus.Queue(service.QueueName + ".error").Messages() {
		all = append(all, readParking(m.t, msg.Body, msg.Headers))
	}
	return all
}

// hosted is an instance on the test bus.
type hosted struct {
	*service.Service
	bus *testbus.Bus
}

func (h *hosted) stop() func() bool {
	result := make(chan error, 1)
	go func() { result <- h.Close() }()
	return func() bool { return <-result == nil }
}

// disconnect strikes the other instances too, since the test bus has no connections.
func (h *hosted) disconnect() {
	h.bus.Down()
	time.Sleep(20 * time.Millisecond)
	h.bus.Up()
}

func (h *hosted) setPaused(paused bool) error { return h.SetPaused(paused) }

func (h *hosted) healthy() bool  { return h.Host.Health() == nil }
func (h *hosted) ended() bool    { return false }
func (h *hosted) output() string { return "" }

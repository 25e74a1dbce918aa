package live

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type deposited struct {
	publisher.DomainEvent `topic:"deposited"`
	Account               string
}

// balances reads a stream, and fails for good until it is mended.
type balances struct {
	_ listener.Queue `queue:"balances" kind:"stream"`
	_ listener.Topic[deposited]

	mended  atomic.Bool
	handled chan string
}

func (b *balances) On(e deposited) error {
	if !b.mended.Load() {
		return exceptions.Permanent(errors.New("it is broken"))
	}
	b.handled <- e.Account
	return nil
}

func TestRetryRunsWhatAStreamThatKeepsOrderHasParked(t *testing.T) {
	for name, queue := range map[string]hostbuilder.Queue{"ordered": {Ordered: true}, "partition": {Partition: "Account"}} {
		t.Run(name, func(t *testing.T) {
			b, reader := connect(t, ""), &balances{handled: make(chan string, 10)}
			h, err := hostbuilder.New().AddListeners(listener.OfFunc(func() *balances { return reader })).
				DeclareQueue("balances", queue).WithLogger(hosttest.NewLog(t).Logger).Start()
			hosttest.Must(t, err)
			defer h.Close()
			hosttest.Must(t, h.Publisher().Publish(t.Context(), deposited{Account: "a"}))
			hosttest.Eventually(t, "the event is parked", func() bool { return waiting(t, b, "balances.error") == 1 })

			reader.mended.Store(true)
			nijn(t, "errors", "retry", "balances").Expect(t, 0, "Retried 1.")
			hosttest.Equal(t, "the retried account", hosttest.Receive(t, reader.handled), "a")
			hosttest.Must(t, h.Close())
			hosttest.Equal(t, "further runs, and still parked", []int{len(reader.handled), list(t, "balances").Parked}, []int{0, 0})
		})
	}
}

func TestDoctorSeesWhetherAStreamHasAReader(t *testing.T) {
	connect(t, "")
	h, err := hostbuilder.New().AddListeners(listener.Of[balances]()).WithLogger(hosttest.NewLog(t).Logger).Start()
	hosttest.Must(t, err)
	defer h.Close()
	nijn(t, "doctor", "balances").Expect(t, 0, "a stream, 0 parked, 1 reading")
	hosttest.Must(t, h.Close())
	nijn(t, "doctor", "balances").Expect(t, 1, "0 reading")
}

package host_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
)

type patientTeller struct {
	_   listener.Queue          `queue:"patient" retry:"10m"`
	_   listener.Topic[deposit] `partition:"Account"`
	Spy *spy                    `inject:""`
}

func (l *patientTeller) On(ctx context.Context, d deposit) error {
	return l.Spy.ran(ctx, strconv.Itoa(d.Account), strconv.Itoa(d.Serial))
}

type patientReader struct {
	_   listener.Queue `queue:"reader" kind:"stream" ordered:"true" retry:"10m"`
	_   listener.Topic[deposit]
	Spy *spy `inject:""`
}

func (l *patientReader) On(ctx context.Context, d deposit) error {
	return l.Spy.ran(ctx, strconv.Itoa(d.Account), strconv.Itoa(d.Serial))
}

// The connection is lost while the first event waits for its retry, with the others fetched.
func TestOrderHoldsThroughALostConnection(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		serve  func(*spy) *hostbuilder.Builder
		losses int
	}{
		"a key":             {serve[patientTeller], 1},
		"a key, twice":      {serve[patientTeller], 2},
		"an ordered stream": {serve[patientReader], 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy, url := proxytest.For(t, rabbittest.URL(t))
			verdicts := make(chan error, tc.losses)
			for range tc.losses {
				verdicts <- errBroken
			}
			close(verdicts)
			s := newSpy(t, func(call) error { return <-verdicts })
			h, log := startAt(t, url, tc.serve(s))
			var want []string
			for i := range 50 { // more than the workers, so that some stay in quarantine
				hosttest.Must(t, h.Publisher().Publish(t.Context(), deposit{Account: 1, Serial: i}))
				want = append(want, "1:"+strconv.Itoa(i))
			}
			for i := range tc.losses {
				s.expect("1:0")
				hosttest.Eventually(t, "the event is held", func() bool { return len(log.Lines("it is held")) > i })
				proxy.Down()
				awaitHealth(t, h, false)
				proxy.Up()
			}
			s.expect(want...)
		})
	}
}

func TestAReplayKeepsAnEventThatFailsInAnOutage(t *testing.T) {
	t.Parallel()
	broker := rabbittest.URL(t)
	first, _ := startAt(t, broker, hostbuilder.New().WithAuditLog())
	note(t, first, "last")

	proxy, url := proxytest.For(t, broker)
	gate := make(chan struct{})
	s := newSpy(t, func(call) error { <-gate; return errBroken })
	h, log := startAt(t, url, serve[latecomer](s).Replay(host.Replay{}))
	s.expect("late:last")
	proxy.Down()
	log.Await("waiting for RabbitMQ", "consuming")
	close(gate)
	log.Await("is parked")
	proxy.Up()
	hosttest.Must(t, h.WaitCaughtUp(t.Context()))
	awaitLength(t, otherClient(t, broker), "latecomer.error", 1)
}

type sieve struct {
	_   listener.Queue        `queue:"sieve" batch:"3" wait:"1m"`
	_   listener.Topic[noted] `method:"Check" step:"1"`
	_   listener.Topic[noted] `method:"Store" step:"2"`
	Spy *spy                  `inject:""`
}

func (l *sieve) Check(batch []noted) error {
	if batch[0].Text == "stop" {
		return listener.Stop("not wanted")
	}
	return nil
}

func (l *sieve) Store(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "store", n.Text) }

func TestAStopIsForTheWholeBatch(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		note(t, e.Start(serve[sieve](s)), "stop", "a", "b", "c", "d", "e")
		s.expect("store:c", "store:d", "store:e")
	})
}

type frugal struct {
	_   listener.Queue `queue:"frugal" prefetch:"1"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *frugal) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "frugal", n.Text) }

// watchedBus reports each subscription.
type watchedBus struct {
	bus.Bus
	subscribed chan bus.Subscription
}

func (b watchedBus) Consume(ctx context.Context, sub bus.Subscription) (bus.Consumer, error) {
	b.subscribed <- sub
	return b.Bus.Consume(ctx, sub)
}

func TestAReplayKeepsToTheQueuesPrefetch(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		note(t, e.Start(hostbuilder.New().WithAuditLog()), "a", "b", "c")
		s, subscribed := newSpy(t, nil), make(chan bus.Subscription, 2)
		e.Bus = watchedBus{e.Bus, subscribed}
		hosttest.Must(t, e.Start(serve[frugal](s).Replay(host.Replay{})).WaitCaughtUp(t.Context()))
		s.expect("frugal:a", "frugal:b", "frugal:c")
		hosttest.Equal(t, "the replay's prefetch", hosttest.Receive(t, subscribed).Prefetch, 1)
	})
}

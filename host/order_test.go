package host_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
)

type strict struct {
	_   listener.Queue        `queue:"strict" ordered:"true" retry:"20ms,20ms"`
	_   listener.Topic[noted] `method:"First"`
	_   listener.Topic[noted] `method:"Second"`
	Spy *spy                  `inject:""`
}

func (l *strict) First(ctx context.Context, n noted) error  { return l.Spy.ran(ctx, "first", n.Text) }
func (l *strict) Second(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "second", n.Text) }

func TestOrderedRetriesInPlace(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(c call) error {
			if c.handler == "second" && (c.text == "never" || c.text == "late" && c.Attempt == 1) {
				return errBroken
			}
			return nil
		})
		h, standby := e.Start(serve[strict](s)), e.Start(serve[strict](s))
		note(t, h, "late", "never", "last")
		s.expect("first:late", "second:late", "second:late",
			"first:never", "second:never", "second:never", "second:never", "first:last", "second:last")
		hosttest.Equal(t, "attempts of the parked event", header(e.Take("strict.error", 1)[0], "nijn-attempts"), "3")
		hosttest.Must(t, standby.Health())
	})
}

func TestOrderHoldsAcrossHandOvers(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		s.calls = make(chan call) // each handler waits for the test
		active := e.Start(serve[strict](s))
		const rounds = 6 // more than a killer is allowed
		for i := range 3 * rounds {
			note(t, active, strconv.Itoa(i))
		}
		next := 0
		expectOne := func(first call) {
			hosttest.Equal(t, "call", first.handler+":"+first.text, "first:"+strconv.Itoa(next))
			s.expect("second:" + strconv.Itoa(next))
			next++
		}
		for round := 0; round < rounds && next < 3*rounds; round++ {
			heir, closed := e.Start(serve[strict](s)), make(chan error)
			go func() { closed <- active.Close() }()
			for stopping := true; stopping; {
				select {
				case c := <-s.calls:
					expectOne(c)
				case err := <-closed:
					hosttest.Must(t, err)
					stopping = false
				}
			}
			active = heir
		}
		for next < 3*rounds {
			expectOne(hosttest.Receive(t, s.calls))
		}
	})
}

type disorderly struct {
	_ listener.Queue `queue:"d" ordered:"true" concurrency:"2" retry:"10m,10m"`
	_ listener.Topic[noted]
}

func (*disorderly) On(noted) {}

func TestOrderedMistakes(t *testing.T) {
	_, err := hostbuilder.New().AddListeners(listener.Of[disorderly]()).WithBus(hosttest.InMemory(t).Bus).CreateHost()
	hosttest.Mentions(t, err, "2 mistakes", "remove concurrency", "shorten retry to 15m")
}

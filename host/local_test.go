package host_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type factorial struct {
	publisher.DomainCommand[int] `queue:"factorial" timeout:"20s"`
	N                            int
}

type recursive struct {
	_ listener.Command[factorial] `concurrency:"1"`
	P *publisher.Publisher        `inject:""`
}

func (l *recursive) Compute(ctx context.Context, c factorial) (int, error) {
	if c.N == 0 {
		return 1, nil
	}
	rest, err := publisher.Send(ctx, l.P, factorial{N: c.N - 1})
	return c.N * rest, err
}

func TestAHandlerCallsItsOwnQueue(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		p := e.Start(serve[recursive](newSpy(t, nil))).Publisher()
		got, err := publisher.Send(t.Context(), p, factorial{N: 5})
		hosttest.Must(t, err)
		hosttest.Equal(t, "5!", got, 120)

		_, err = publisher.Send(t.Context(), p, factorial{N: -1})
		hosttest.Mentions(t, err, "nested more than 100 deep")
	})
}

func TestADrainingHandlerCallsItsOwnHost(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		hosts, proceed, result := make(chan *host.MicroserviceHost, 1), make(chan struct{}), make(chan error, 1)
		s := newSpy(t, func(c call) error {
			if c.handler == "single" {
				<-proceed
				p := (<-hosts).Publisher()
				text, err := publisher.Send(c.ctx, p, echo{Text: "own"})
				hosttest.Equal(t, "reply", text, "own")
				result <- errors.Join(err, p.With(publisher.Topic("bye")).Publish(c.ctx, noted{}))
			}
			return nil
		})
		h := e.Start(serve[single](s).AddListeners(listener.Of[echoer]()))
		hosts <- h
		note(t, h, "a")
		s.expect("single:a")

		closed := make(chan error, 2)
		for range 2 {
			go func() { closed <- h.Close() }()
		}
		e.Log.Await("stopping")
		close(proceed)
		hosttest.Must(t, errors.Join(hosttest.Receive(t, result), hosttest.Receive(t, closed), hosttest.Receive(t, closed)))
	})
}

package host_test

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type cache struct {
	_   listener.Queue        `queue:"cache" instance:"true" retry:"10ms"`
	_   listener.Topic[noted] `method:"Drop" exchange:"everyone"`
	_   listener.Topic[noted] `method:"Note"`
	Spy *spy                  `inject:""`
}

func (l *cache) Drop(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "drop", n.Text) }
func (l *cache) Note(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "note", n.Text) }

func TestABroadcastReachesEachInstance(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		a, b := newSpy(t, nil), newSpy(t, failOn("all"))
		h := e.Start(serve[cache](a).DeclareExchange("everyone", bus.Fanout))
		e.Start(serve[cache](b).DeclareExchange("everyone", bus.Fanout))
		hosttest.Must(t, h.Publisher().With(publisher.Exchange("everyone")).Publish(t.Context(), noted{Text: "all"}))
		own := a.expect("drop:all")[0].Queue
		b.expect("drop:all", "drop:all")
		hosttest.Equal(t, "parked", len(e.Take("cache.error", 1)), 1)
		note(t, h, "plain")
		a.expect("note:plain")

		hosttest.Must(t, h.Close())
		hosttest.Mentions(t, publisher.New(e.Bus).With(publisher.Queue(own)).Publish(t.Context(), noted{}), "does not exist")
	})
}

func TestADeclaredQueueCollectsWithNoListener(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		h := e.Start(hostbuilder.New().DeclareExchange("paid", bus.Direct).
			DeclareQueue("archive", hostbuilder.Queue{Bindings: []bus.Binding{{Exchange: "paid", Pattern: "eur"}}}).
			Route(bus.Route{Message: "Noted", Exchange: "paid", Topic: "eur"}))
		note(t, h, "a")
		hosttest.Equal(t, "key", e.Take("archive", 1)[0].RoutingKey, "eur")
	})
}

func TestAnUnacknowledgedQueueRunsAMessageAtMostOnce(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(c call) error {
			if c.text == "hang" {
				<-c.ctx.Done()
			}
			return errBroken
		})
		service := func() *hostbuilder.Builder {
			return serve[single](s).DeclareQueue("single", hostbuilder.Queue{NoAck: true})
		}
		h := e.Start(service().WithShutdownTimeout(200 * time.Millisecond))
		note(t, h, "fail", "hang")
		s.expect("single:fail", "single:hang")
		e.Log.Await("failed and is dropped")
		hosttest.Mentions(t, h.Close(), "cancelled")

		h = e.Start(service())
		note(t, h, "next")
		s.expect("single:next")
	})
}

func TestOtherWaysToAQueue(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		p := e.Start(serve[single](s).AddListeners(listener.Of[housekeeper]()).DeclareExchange("work", bus.Direct).
			DeclareQueue("chores", hostbuilder.Queue{Bindings: []bus.Binding{{Exchange: "work", Pattern: "home"}}})).Publisher()

		hosttest.Must(t, p.With(publisher.Queue("single"), publisher.Topic("unbound")).Publish(t.Context(), noted{Text: "a"}))
		s.expect("single:a")

		viaWork := p.With(publisher.Exchange("work"))
		hosttest.Must(t, viaWork.With(publisher.Topic("home")).Publish(t.Context(), chore{Text: "b"}))
		s.expect("chore:b")
		hosttest.Mentions(t, viaWork.Publish(t.Context(), chore{}), "no queue takes", `key "chores" on exchange "work"`)
	})
}

// Its routing key is then the side queue's name, and matches no topic.
func TestAnEventThatWasSentToTheQueueIsHandledFromItsFront(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		h := e.Create(serve[single](s))
		hosttest.Must(t, h.RegisterListeners(t.Context()))
		sent := bus.Message{RoutingKey: "single", Name: "Noted", Body: []byte(`{"Text":"a"}`)}
		moved, err := sent.Forward("single.quarantine", nil)
		hosttest.Must(t, err)
		e.Put(moved)
		hosttest.Must(t, h.StartListening(t.Context()))
		s.expect("single:a")
	})
}

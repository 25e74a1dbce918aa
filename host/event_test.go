package host_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// mixed has its markers in another order than its methods' names.
type mixed struct {
	_   listener.Queue              `queue:"mixed" retry:"none"`
	_   listener.Topic[noted]       `method:"Z" topic:"note.*, *.made"`
	_   listener.Topic[bus.Message] `topic:"#"`
	_   listener.Topic[noted]       `method:"A"`
	Spy *spy                        `inject:""`
}

func (l *mixed) Z(ctx context.Context, n *noted) error {
	text := n.Text
	n.Text = "changed by Z"
	return l.Spy.ran(ctx, "z", text)
}

func (l *mixed) Raw(ctx context.Context, m bus.Message) error {
	clear(m.Body)
	return l.Spy.ran(ctx, "raw", m.RoutingKey)
}

func (l mixed) A(n noted) { _ = l.Spy.ran(context.Background(), "a", n.Text) }

func TestWhichHandlersRun(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		h := e.Start(serve[mixed](s))
		hosttest.Must(t, h.Publisher().Publish(t.Context(), noted{Text: "value"}, &noted{Text: "pointer"}))
		s.expect("z:value", "raw:note.made", "a:value", "z:pointer", "raw:note.made", "a:pointer")

		e.Put(foreign("memo.made", "Jotted", `{"Text":"old name"}`))
		s.expect("z:old name", "raw:memo.made")
		e.Put(foreign("note.made", "", `{"Text":"nameless"}`))
		s.expect("z:nameless", "raw:note.made", "a:nameless")
		e.Put(foreign("note.made", "Other", "no JSON"), foreign("else.where", "Noted", "{}"))
		s.expect("raw:note.made", "raw:else.where")
		e.Put(bus.Message{RoutingKey: "mixed", Name: "Noted", Body: []byte(`{"Text":"direct"}`)})
		s.expect("z:direct", "raw:mixed", "a:direct")

		hosttest.Must(t, h.Close())
		s.expectNoMore()
		hosttest.Equal(t, "failures", e.Log.Lines("failed"), nil)
	})
}

func TestDeliveryAndCorrelationAcrossThreeHops(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		p := publisher.New(e.Bus)
		s := newSpy(t, func(c call) (err error) {
			switch c.text {
			case "1":
				_, err = publisher.Send(c.ctx, p, echo{Text: "2"})
			case "2":
				err = p.Publish(c.ctx, noted{Text: "3"})
			}
			return err
		})
		e.Start(serve[echoer](s))
		h := e.Start(serve[single](s))
		before := time.Now()
		hosttest.Must(t, p.With(publisher.Header("tenant", "a")).Publish(t.Context(), noted{Text: "1"}))
		hops := s.expect("single:1", "echo:2", "single:3")

		first := hops[0].Info
		hosttest.Equal(t, "first", first, listener.Info{
			RoutingKey: "note.made", MessageID: first.CorrelationID, CorrelationID: first.MessageID, Name: "Noted", Queue: "single",
			Time: first.Time, Attempt: 1, Headers: bus.Headers{"tenant": "a", bus.HeaderTime: first.Time.UnixNano()},
		})
		if first.Time.Before(before) || first.Time.After(hops[1].Time) {
			t.Errorf("time = %v, want it from %v to %v", first.Time, before, hops[1].Time)
		}
		for _, hop := range hops[1:] {
			hosttest.Equal(t, "correlation id", hop.CorrelationID, first.MessageID)
			hosttest.Equal(t, "has its own id", hop.MessageID != first.MessageID, true)
		}
		note(t, h, "apart")
		hosttest.Equal(t, "begins its own conversation", s.expect("single:apart")[0].CorrelationID != first.MessageID, true)
	})
}

func TestListenFrom(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, from := newSpy(t, nil), time.Now().Add(time.Hour).Truncate(time.Second)
		h := e.Start(serve[single](s).AddListeners(listener.Of[echoer]()).ListenFrom(from))
		stamped := func(text string, exact, coarse time.Time) bus.Message {
			m := foreign("note.made", "Noted", `{"Text":"`+text+`"}`)
			if m.Timestamp = coarse; !exact.IsZero() {
				m.Headers = bus.Headers{bus.HeaderTime: exact.UnixNano()}
			}
			return m
		}
		var none time.Time
		e.Put(stamped("just before", from.Add(-1), from), stamped("a second before", none, from.Add(-time.Second)),
			stamped("at", from, none), stamped("that second", none, from), stamped("no time", none, none))
		s.expect("single:at", "single:that second", "single:no time")
		_, err := publisher.Send(t.Context(), h.Publisher(), echo{Text: "command"})
		hosttest.Must(t, err)
		hosttest.Must(t, h.Close())
		e.Log.Await("before ListenFrom", "queue=single", "total=2")

		note(t, e.Start(serve[single](s)), "the old ones are gone")
		s.expect("echo:command", "single:the old ones are gone")
	})
}

type trio struct {
	_   listener.Queue `queue:"trio" concurrency:"3" retry:"none"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *trio) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "trio", n.Text) }

func TestConcurrencyLimits(t *testing.T) {
	event := foreign("note.made", "Noted", "{}")
	for _, tc := range []struct {
		name    string
		build   func(*spy) *hostbuilder.Builder
		message bus.Message
		want    int
	}{
		{"events", serve[single], event, 1},
		{"tag", serve[trio], event, 3},
		{"commands", serve[echoer], bus.Message{RoutingKey: "echo", Body: []byte("{}")}, 32},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, release := hosttest.InMemory(t), make(chan struct{})
				s := newSpy(t, func(call) error { <-release; return nil })
				e.Start(tc.build(s))
				for range 50 {
					e.Put(tc.message)
				}
				synctest.Wait()
				hosttest.Equal(t, "handlers at once", len(s.calls), tc.want)
				close(release)
				synctest.Wait()
				hosttest.Equal(t, "handled in all", len(s.calls), 50)
			})
		})
	}
}

func TestHostsOnOneQueueShareItsMessages(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		a, b := e.Start(serve[single](s)), e.Start(serve[single](s))
		note(t, a, "x", "x", "x", "x")
		s.expect("single:x", "single:x", "single:x", "single:x")
		hosttest.Must(t, a.Close())
		note(t, b, "after")
		s.expect("single:after")
		hosttest.Must(t, b.Close())
		s.expectNoMore()
	})
}

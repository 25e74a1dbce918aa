package publisher_test

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type (
	measured struct {
		publisher.DomainEvent `topic:"meter.read" name:"Measured,Read"`
		Value                 float64
	}
	keyed struct {
		publisher.DomainEvent
		Key string
	}
	topicless struct{ publisher.DomainEvent }
)

func (k keyed) RoutingKey() string { return k.Key }

// tap declares the queue "tap", bound to the pattern.
func tap(t *testing.T, e *hosttest.Env, pattern string) {
	t.Helper()
	hosttest.Must(t, e.Bus.Connect(t.Context()))
	hosttest.Must(t, e.Bus.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{
		{Name: "tap", Kind: bus.Quorum, Bindings: []bus.Binding{{Exchange: "nijn", Pattern: pattern}}},
	}}))
}

func TestAnEventOnTheWire(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		tap(t, e, "#")
		hosttest.Must(t, publisher.New(e.Bus).Publish(t.Context(), measured{Value: 1.5}, &keyed{Key: "a.b"}))
		got := e.Take("tap", 2)
		m := got[0]
		hosttest.Equal(t, "message", []string{m.Exchange, m.RoutingKey, m.Name, m.ContentType, string(m.Body), m.CorrelationID},
			[]string{"nijn", "meter.read", "Measured", "application/json", `{"Value":1.5}`, m.ID})
		hosttest.Equal(t, "transient", m.Transient, false)
		ns, _ := m.Headers.Int("nijn-time")
		hosttest.Equal(t, "timestamp", m.Timestamp.Unix(), ns/1e9)
		hosttest.Equal(t, "second", []string{got[1].RoutingKey, got[1].Name}, []string{"a.b", "keyed"})
		hosttest.Equal(t, "ids differ", m.ID != got[1].ID, true)
	})
}

func TestOptionsChangeOnlyTheCopy(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		tap(t, e, "other.*")
		base := publisher.New(e.Bus).With(publisher.Header("a", 1))
		hosttest.Must(t, base.With(publisher.Topic("other.key"), publisher.Header("b", "x"), publisher.CorrelationID("c")).Publish(t.Context(), measured{}))
		hosttest.Must(t, base.With(publisher.Queue("tap")).Publish(t.Context(), measured{}, topicless{}))
		got := e.Take("tap", 3)
		hosttest.Equal(t, "with options", []any{got[0].Key(), got[0].Headers["a"], got[0].Headers["b"], got[0].CorrelationID}, []any{"other.key", int64(1), "x", "c"})
		hosttest.Equal(t, "to a queue", []any{got[1].Key(), got[1].Headers["a"], got[1].Headers["b"], got[2].Key()}, []any{"meter.read", int64(1), nil, "tap"})
	})
}

func TestUnroutedEventsAreLoggedOncePerName(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		tap(t, e, "heard")
		p := publisher.New(e.Bus).With(publisher.Logger(e.Log.Logger))
		hosttest.Must(t, p.Publish(t.Context(), keyed{Key: "heard"}, measured{}, measured{}))
		hosttest.Must(t, p.With(publisher.Header("a", true)).Publish(t.Context(), measured{}))
		hosttest.Equal(t, "warnings", len(e.Log.Lines("no queue is bound")), 1)
		e.Log.Await("message=Measured", "key=meter.read")
		hosttest.Must(t, p.Publish(t.Context(), keyed{Key: "unheard"}))
		e.Log.Await("message=keyed", "key=unheard")
	})
}

func TestAMissingQueueIsErrNoRoute(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		p := publisher.New(e.Bus).With(publisher.Queue("nowhere"))
		_, sendErr := publisher.Send(t.Context(), p, count{})
		for _, err := range []error{sendErr, p.Publish(t.Context(), measured{})} {
			hosttest.Equal(t, "is ErrNoRoute", errors.Is(err, publisher.ErrNoRoute), true)
			hosttest.Mentions(t, err, `"nowhere"`)
		}
	})
}

func TestOneBadMessageStopsItsBatch(t *testing.T) {
	for want, bad := range map[string]publisher.Message{
		"<nil>: the message is nil":    nil,
		"measured: the message is nil": (*measured)(nil),
		"encode the body":              measured{Value: math.NaN()},
		"it has no topic":              topicless{},
		"its RoutingKey method":        keyed{Key: strings.Repeat("k", 256)},
	} {
		b := testbus.New()
		hosttest.Mentions(t, publisher.New(b).Publish(t.Context(), measured{}, bad), want)
		hosttest.Equal(t, "sent despite "+want, len(testbus.Published[bus.Message](b)), 0)
	}
}

func TestBadOptionsFailEveryCall(t *testing.T) {
	for _, tc := range []struct {
		option publisher.Option
		want   string
	}{
		{publisher.Topic(""), "publisher.Topic"},
		{publisher.Topic(strings.Repeat("k", 256)), "publisher.Topic"},
		{publisher.Queue(""), "publisher.Queue"},
		{publisher.Timeout(0), "publisher.Timeout"},
		{publisher.Header("", 1), "publisher.Header"},
		{publisher.Header("BCC", "q"), "reserved"},
		{publisher.Header("Nijn-Time", 1), "reserved"},
		{publisher.Header("big", make([]byte, 1<<17)), "over a limit"},
		{publisher.CorrelationID(strings.Repeat("c", 256)), "publisher.CorrelationID"},
	} {
		b := testbus.New()
		p := publisher.New(b).With(tc.option)
		hosttest.Mentions(t, p.Publish(t.Context(), measured{}), tc.want)
		_, err := publisher.Send(t.Context(), p, count{})
		hosttest.Mentions(t, err, tc.want)
		hosttest.Equal(t, "sent despite "+tc.want, len(testbus.Published[bus.Message](b)), 0)
	}
}

package host_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

// startAt starts a host with a bus of its own.
func startAt(t *testing.T, url string, b *hostbuilder.Builder) (*host.MicroserviceHost, *hosttest.Log) {
	t.Helper()
	log := hosttest.NewLog(t)
	h, err := b.WithURL(url).WithLogger(log.Logger).Start()
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h, log
}

// otherClient is a plain AMQP client on the same broker.
func otherClient(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	hosttest.Must(t, err)
	return ch
}

func awaitLength(t *testing.T, ch *amqp.Channel, queue string, want int) {
	t.Helper()
	hosttest.Eventually(t, "the length of "+queue, func() bool {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		hosttest.Must(t, err)
		return q.Messages == want
	})
}

func awaitHealth(t *testing.T, h *host.MicroserviceHost, healthy bool) {
	t.Helper()
	hosttest.Eventually(t, "a change of health", func() bool { return (h.Health() == nil) == healthy })
}

func probe(h *host.MicroserviceHost, path string) (int, string) {
	w := httptest.NewRecorder()
	h.HealthHandler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w.Code, w.Body.String()
}

func TestOutage(t *testing.T) {
	t.Parallel()
	proxy, url := proxytest.For(t, rabbittest.URL(t))
	s := newSpy(t, nil)
	h, log := startAt(t, url, serve[single](s))

	proxy.Down()
	log.Await("waiting for RabbitMQ", "consuming")
	log.Await("waiting for RabbitMQ", "publishing")
	if code, body := probe(h, "/health/ready"); code != 503 || !strings.Contains(body, `host_test.single on queue "single"`) || !strings.Contains(body, "cannot publish") {
		t.Errorf("readiness = %d %q, want 503 naming the listener and the publisher", code, body)
	}
	if code, _ := probe(h, "/health/live"); code != 200 {
		t.Errorf("liveness = %d during an outage, want 200", code)
	}
	err := h.Publisher().With(publisher.Timeout(50*time.Millisecond)).Publish(t.Context(), noted{Text: "given up"})
	if !errors.Is(err, publisher.ErrTimeout) || !errors.Is(err, publisher.ErrUnavailable) {
		t.Errorf("Publish = %v, want ErrTimeout and ErrUnavailable", err)
	}

	patient := make(chan error)
	go func() { patient <- h.Publisher().Publish(t.Context(), noted{Text: "patient"}) }()
	proxy.Up()
	hosttest.Must(t, hosttest.Receive(t, patient))
	s.expect("single:patient")
	awaitHealth(t, h, true)

	hosttest.Must(t, h.Close())
	if code, _ := probe(h, "/livez"); code != 503 {
		t.Errorf("liveness = %d after Close, want 503", code)
	}
}

func TestPublishWithNoDeadlineIsBounded(t *testing.T) {
	t.Parallel()
	proxy, url := proxytest.For(t, rabbittest.URL(t))
	h, _ := startAt(t, url, serve[single](newSpy(t, nil)).WithPublishTimeout(100*time.Millisecond).WithShutdownTimeout(time.Second))
	patient, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	hosttest.Must(t, h.Publisher().Publish(patient, noted{}))
	proxy.Silence()
	if err := h.Publisher().Publish(context.Background(), noted{}); !errors.Is(err, publisher.ErrTimeout) || !errors.Is(err, publisher.ErrUnknownOutcome) {
		t.Errorf("Publish = %v, want ErrTimeout and ErrUnknownOutcome", err)
	}
	// An exchange is tried before its first use, so this one is never sent.
	err := h.Publisher().With(publisher.Exchange("amq.topic")).Publish(context.Background(), noted{})
	if !errors.Is(err, publisher.ErrTimeout) || errors.Is(err, publisher.ErrUnknownOutcome) {
		t.Errorf("Publish to a new exchange = %v, want ErrTimeout with a known outcome", err)
	}
	_ = h.Close() // it must return, though the broker never answers
}

func TestSilentConnection(t *testing.T) {
	t.Parallel()
	proxy, url := proxytest.For(t, rabbittest.URL(t))
	s := newSpy(t, nil)
	h, _ := startAt(t, url+"?heartbeat=1", serve[single](s))
	proxy.Silence()
	note(t, h, "a")
	s.expect("single:a")
}

func TestSeveralAddresses(t *testing.T) {
	t.Parallel()
	broker := rabbittest.URL(t)
	first, firstURL := proxytest.For(t, broker)
	_, secondURL := proxytest.For(t, broker)
	s := newSpy(t, nil)
	h, _ := startAt(t, firstURL+","+secondURL, serve[single](s))
	first.Down()
	note(t, h, "a")
	s.expect("single:a")
}

// The ack of the first delivery must not settle the second, which has the same tag on a new channel.
func TestAStaleAckSettlesNothing(t *testing.T) {
	t.Parallel()
	broker := rabbittest.URL(t)
	proxy, url := proxytest.For(t, broker)
	gate := make(chan error)
	s := newSpy(t, func(call) error { return <-gate })
	h, log := startAt(t, url, serve[single](s))
	note(t, h, "a")
	s.expect("single:a")

	// Another instance takes the message while this one is cut off.
	proxy.Down()
	hosttest.Eventually(t, "it is back in its queue", func() bool {
		_, taken, err := otherClient(t, broker).Get("single", true)
		return err == nil && taken
	})
	proxy.Up()
	log.Await("consuming again")
	note(t, h, "b")
	gate <- nil
	s.expect("single:b")
	gate <- errBroken
	awaitLength(t, otherClient(t, broker), "single.error", 1)
	hosttest.Equal(t, "lost channels", len(log.Lines("consuming again")), 1)
}

func TestALostConnectionEndsWaitingCalls(t *testing.T) {
	t.Parallel()
	broker := rabbittest.URL(t)
	proxy, url := proxytest.For(t, broker)
	gate := make(chan error)
	s := newSpy(t, func(call) error { return <-gate })
	startAt(t, broker, serve[echoer](s))
	caller, _ := startAt(t, url, hostbuilder.New())
	send := func(text string) <-chan error {
		result := make(chan error, 1)
		go func() {
			got, err := publisher.Send(t.Context(), caller.Publisher().With(publisher.Timeout(time.Hour)), echo{Text: text})
			if err == nil && got != text {
				err = errors.New("the reply is " + got)
			}
			result <- err
		}()
		s.expect("echo:" + text)
		return result
	}

	waiting := send("a")
	proxy.Cut()
	if err := hosttest.Receive(t, waiting); !errors.Is(err, publisher.ErrUnknownOutcome) {
		t.Errorf("Send = %v, want ErrUnknownOutcome", err)
	}
	// The reply to the dead caller goes nowhere, and its command does not run again.
	next := send("b")
	close(gate)
	hosttest.Must(t, hosttest.Receive(t, next))
	s.expectNoMore()
}

func TestWhatIsDeletedIsDeclaredAgain(t *testing.T) {
	t.Parallel()
	broker := rabbittest.URL(t)
	s := newSpy(t, func(c call) error {
		if c.text == "bad" {
			return errBroken
		}
		return nil
	})
	h, log := startAt(t, broker, serve[single](s))
	other := otherClient(t, broker)

	_, err := other.QueueDelete("single", false, false, false)
	hosttest.Must(t, err)
	log.Await("consuming again")
	note(t, h, "queue")
	s.expect("single:queue")

	hosttest.Must(t, other.ExchangeDelete("nijn", false, false))
	note(t, h, "exchange")
	s.expect("single:exchange")

	_, err = other.QueueDelete("single.error", false, false, false)
	hosttest.Must(t, err)
	note(t, h, "bad")
	s.expect("single:bad")
	hosttest.Must(t, h.Close())
	awaitLength(t, other, "single.error", 1)
}

func TestAnEmptiedBroker(t *testing.T) {
	t.Parallel()
	node, broker := rabbittest.Shared(t), rabbittest.URL(t)
	s := newSpy(t, nil)
	h, log := startAt(t, broker, serve[single](s).AddListeners(listener.Of[echoer]()))

	u, _ := url.Parse(broker)
	vhost := path.Base(u.Path)
	hosttest.Must(t, node.API(t.Context(), http.MethodDelete, "vhosts/"+vhost, nil, nil))
	log.Await("waiting for RabbitMQ", "publishing")
	hosttest.Must(t, node.API(t.Context(), http.MethodPut, "vhosts/"+vhost, nil, nil))
	hosttest.Must(t, node.API(t.Context(), http.MethodPut, "permissions/"+vhost+"/guest",
		map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil))

	note(t, h, "a")
	s.expect("single:a")
	awaitHealth(t, h, true)
}

type persistent struct {
	_   listener.Queue `queue:"patient" retry:"1s"`
	_   listener.Topic[noted]
	Spy *spy `inject:""`
}

func (l *persistent) On(ctx context.Context, n noted) error { return l.Spy.ran(ctx, "patient", n.Text) }

func TestARetryOutlivesItsHost(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		failing, mended := newSpy(t, func(call) error { return errBroken }), newSpy(t, nil)
		h := e.Start(serve[persistent](failing))
		note(t, h, "a")
		failing.expect("patient:a")
		hosttest.Must(t, h.Close())
		e.Start(serve[persistent](mended))
		hosttest.Equal(t, "attempt", mended.expect("patient:a")[0].Attempt, 2)
	})
}

func TestAlarm(t *testing.T) {
	t.Parallel()
	node := rabbittest.New(t, rabbittest.Options{})
	setWatermark := func(share string) {
		_, err := node.Ctl(t.Context(), "set_vm_memory_high_watermark", share)
		hosttest.Must(t, err)
	}
	gate := make(chan struct{})
	s := newSpy(t, func(c call) error {
		if <-gate; c.text == "bad" {
			return errBroken
		}
		return nil
	})
	h, _ := startAt(t, node.URL(), serve[single](s))
	stays, _ := startAt(t, node.URL(), hostbuilder.New())
	note(t, h, "a", "bad", "b")

	setWatermark("0")
	for _, h := range []*host.MicroserviceHost{h, stays} {
		hasty := h.Publisher().With(publisher.Timeout(100*time.Millisecond), publisher.Topic("elsewhere"))
		hosttest.Eventually(t, "a publish that is held back", func() bool {
			return errors.Is(hasty.Publish(t.Context(), noted{}), publisher.ErrUnavailable)
		})
		hosttest.Mentions(t, h.Health(), "blocks publishers", "memory")
	}
	close(gate)
	s.expect("single:a", "single:bad", "single:b")
	hosttest.Must(t, h.Close())

	// What could not be parked is still in its queue, and a new instance gets on with it.
	again := newSpy(t, nil)
	startAt(t, node.URL(), serve[single](again))
	again.expect("single:bad")

	setWatermark("0.6")
	awaitHealth(t, stays, true)
	note(t, stays, "c")
}

// The broker may or may not lose a queue that is this young. Either way, good health has to mean that events flow.
func TestHealthAfterACrashThatFollowsTheDeclare(t *testing.T) {
	t.Parallel()
	node, s := rabbittest.New(t, rabbittest.Options{}), newSpy(t, nil)
	h, log := startAt(t, node.URL(), serve[busy](s))
	node.Kill()
	awaitHealth(t, h, false)
	hosttest.Must(t, node.Restart(t.Context()))

	hosttest.Eventually(t, "good health, or word of a hung queue", func() bool {
		return h.Health() == nil || len(log.Lines("delete")) > 0
	})
	if err := h.Health(); err != nil {
		t.Log("the queue was lost:", err)
		hosttest.Mentions(t, err, `queue "busy"`, "delete")
		for _, queue := range []string{"busy", "busy.error", "busy.quarantine"} {
			hosttest.Must(t, node.API(t.Context(), http.MethodDelete, "queues/%2F/"+queue, nil, nil))
		}
		awaitHealth(t, h, true)
	}
	note(t, h, "a")
	s.expect("busy:a")
}

package rabbitmq_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// restricted has a small frame, and denies the deprecated features, as RabbitMQ 4.3 does.
const restricted = `frame_max = 8192
max_message_size = 4194304
deprecated_features.permit.transient_nonexcl_queues = false
deprecated_features.permit.global_qos = false
deprecated_features.permit.queue_master_locator = false
`

// lowerMaxMessageSize does what a restart with a lower limit would.
const lowerMaxMessageSize = `persistent_term:put(max_message_size, 1048576)`

func TestRestrictedBroker(t *testing.T) {
	t.Parallel()
	node := rabbittest.New(t, rabbittest.Options{Config: restricted})
	fromBefore := node.NewVhost(t)
	before := newRig(t, fromBefore, bus.Settings{})
	must(t, before.Declare(before.ctx, bus.Topology{Queues: []bus.Queue{classic("q")}}))
	must(t, before.Publish(before.ctx, bus.Message{RoutingKey: "q", ID: "large", Body: make([]byte, 2<<20)}, bus.Message{RoutingKey: "q", ID: "small"}))
	_, err := node.Ctl(t.Context(), "eval", lowerMaxMessageSize+", "+enableOAuth)
	must(t, err)

	t.Run("max_message_size", func(t *testing.T) {
		underEachPrefix(t, func(t *testing.T, _ context.Context, s bus.Settings) {
			r := newRig(t, node.NewVhost(t), s)
			r.refusesAlone(bus.Message{Body: make([]byte, 2<<20)}, "2097152 bytes and the broker's max_message_size is 1048576")
			r.passes(bus.Message{Body: make([]byte, 1<<20)})
		})
	})
	t.Run("a body just within max_message_size comes first", func(t *testing.T) {
		newRig(t, node.NewVhost(t), bus.Settings{}).passes(bus.Message{Body: make([]byte, 1<<20)})
	})
	t.Run("a copy over max_message_size", func(t *testing.T) { copyOverMaxMessageSize(newRig(t, fromBefore, bus.Settings{})) })
	t.Run("frame_max", func(t *testing.T) {
		r := newRig(t, node.NewVhost(t), bus.Settings{})
		r.refusesAlone(bus.Message{Headers: bus.Headers{"h": make([]byte, 10_000)}}, "frame_max of 8192")
		r.passes(bus.Message{Headers: bus.Headers{"h": make([]byte, 6000)}, Body: make([]byte, 100_000)})
	})
	t.Run("copies in a small frame", func(t *testing.T) { copiesInSmallFrame(t, node.NewVhost(t)) })
	t.Run("AMQP 1.0", func(t *testing.T) { takesHugeProperty(t, node.NewVhost(t)) })
	t.Run("no deprecated feature", func(t *testing.T) {
		underEachPrefix(t, func(t *testing.T, _ context.Context, s bus.Settings) {
			usesEachKindOfQueue(newRig(t, node.NewVhost(t), s))
		})
	})
	t.Run("a command queue for Minor.Nijn", func(t *testing.T) { testDeniedTransientQueues(t, node) })
	t.Run("OAuth 2", func(t *testing.T) { takesRenewedToken(t, node) })
}

// passes sends m as a call and as its reply.
func (r rig) passes(m bus.Message) {
	r.Helper()
	c := r.consume(classic("passing"))
	m.RoutingKey, m.CorrelationID, m.Transient = "passing", "passing", true
	called := r.startCall(m)
	d := r.next(c)
	if len(d.Body) != len(m.Body) || len(d.Headers) != len(m.Headers) {
		r.Errorf("%d bytes and %d headers arrived, want %d and %d", len(d.Body), len(d.Headers), len(m.Body), len(m.Headers))
	}
	must(r, errors.Join(r.answer(d), <-called))
}

func copyOverMaxMessageSize(r rig) {
	// With one worker, the small message comes only if the large one gives up its place.
	c, err := r.Consume(r.ctx, bus.Subscription{Queue: "q", Workers: 1, Topology: bus.Topology{Queues: []bus.Queue{classic("q"), classic("q.error")}}})
	must(r, err)
	for range 2 {
		must(r, r.next(c).Move("q.error", nil))
	}
	if d := r.next(r.consume(classic("q.error"))); d.ID != "small" {
		r.Errorf("message %q was moved, want the small one", d.ID)
	}
	r.until("a fault", func() bool { return c.Health() != nil })
	r.fails("Health", c.Health(), bus.ErrLimit, "max_message_size is 1048576")

	must(r, c.Close(r.ctx))
	if d := r.next(r.consume(classic("q"))); d.ID != "large" || len(d.Body) != 2<<20 {
		r.Errorf("the queue holds %q with %d bytes, want the large message whole", d.ID, len(d.Body))
	}
	r.keptItsConnections()
}

func copiesInSmallFrame(t *testing.T, url string) {
	r := newRig(t, url, bus.Settings{})
	delay := bus.Queue{Name: "q.retry", Kind: bus.Quorum, Delay: time.Millisecond, Target: "q"}
	c, parked := r.consume(bus.Queue{Name: "q", Kind: bus.Quorum}, delay, classic("q.error")), r.consume(classic("q.error"))
	cause := bus.Headers{bus.HeaderError: "the cause: " + strings.Repeat("é", 2000)}
	wantWhole := func(d *bus.Delivery, size int) {
		t.Helper()
		if h, _ := d.Headers.Text("h"); len(h) != size {
			t.Fatalf("the copy's header has %d bytes, want %d", len(h), size)
		}
	}

	// The largest that nijn sends can be retried, and parked with the start of its cause.
	must(t, r.Publish(r.ctx, bus.Message{RoutingKey: "q", Headers: bus.Headers{"h": strings.Repeat("x", 6100)}}))
	must(t, r.next(c).Move(delay.Name, bus.Headers{"nijn-attempts": int64(1)}))
	must(t, r.next(c).Move("q.error", cause))
	d := r.next(parked)
	wantWhole(d, 6100)
	if text, _ := d.Headers.Text(bus.HeaderError); !strings.HasPrefix(text, "the cause: éé") || !strings.HasSuffix(text, "é…") {
		t.Errorf("the cause is %q, want its start", text)
	}

	// Another client can fill the frame, which leaves no room for our headers.
	must(t, rawChannel(t, url).Publish("", "q", false, false, amqp.Publishing{Headers: amqp.Table{"h": strings.Repeat("x", 8130)}}))
	d = r.next(c)
	r.fails("Move", d.Move("q.error", cause), bus.ErrLimit, "frame_max of 8192")
	must(t, d.Move("q.error", nil))
	wantWhole(r.next(parked), 8130)
	r.keptItsConnections()
}

func usesEachKindOfQueue(r rig) {
	for _, queues := range [][]bus.Queue{
		{{Name: "temporary", Temporary: true}},
		{{Name: "private", Private: true}},
		{{Name: "ordered", Kind: bus.Quorum, Ordered: true}},
		{{Name: "locked", Kind: bus.Quorum, Lock: "lock"}, {Name: "lock", Kind: bus.Quorum, Ordered: true}},
		{{Name: "log", Kind: bus.Stream, Position: "position"}, {Name: "position", Kind: bus.Quorum, Ordered: true}},
	} {
		c := r.consume(queues...)
		must(r, r.Publish(r.ctx, bus.Message{RoutingKey: queues[0].Name}))
		r.next(c).Ack()
	}
	r.passes(bus.Message{})
	r.keptItsConnections()
}

package deliverytest

import (
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/testbus"
)

// broker is a test's view of the queues, which does not pass through a host.
type broker interface {
	has(queue string) bool
	// waiting counts the messages in the work queue. Only while no instance runs do both brokers agree.
	waiting() int
	// parked returns all that has been parked so far.
	parked() []bus.Message
}

type memoryBroker struct{ *testbus.Bus }

func (b *memoryBroker) has(queue string) bool { return slices.Contains(b.Queues(), queue) }
func (b *memoryBroker) waiting() int          { return b.Queue(workQueue).Len() }
func (b *memoryBroker) parked() []bus.Message { return b.Queue(errorQueue).Messages() }

// dispatch is publish middleware that sends as another service would, also while the bus is down.
func (b *memoryBroker) dispatch(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
	if b.Health() == nil {
		return next(ctx)
	}
	for _, m := range msgs {
		b.Dispatch(m)
	}
	return nil
}

// rabbitBroker is one vhost.
type rabbitBroker struct {
	t       *testing.T
	node    *rabbittest.Node
	url     string
	conn    *amqp.Connection
	ch      *amqp.Channel
	removed []bus.Message // from the error queue
}

func newRabbitBroker(t *testing.T, node *rabbittest.Node) *rabbitBroker {
	url := node.NewVhost(t)
	conn, err := amqp.Dial(url)
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	hosttest.Must(t, err)
	return &rabbitBroker{t: t, node: node, url: url, conn: conn, ch: ch}
}

// has asks the management API, since a declaration could renew a temporary queue.
func (b *rabbitBroker) has(queue string) bool {
	type listed struct{ Name string }
	var queues []listed
	hosttest.Must(b.t, b.node.API(b.t.Context(), http.MethodGet, "queues/"+path.Base(b.url), nil, &queues))
	return slices.Contains(queues, listed{queue})
}

func (b *rabbitBroker) inspect(queue string) amqp.Queue {
	q, err := b.ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	hosttest.Must(b.t, err)
	return q
}

func (b *rabbitBroker) waiting() int { return b.inspect(workQueue).Messages }

func (b *rabbitBroker) parked() []bus.Message {
	for {
		d, ok, err := b.ch.Get(errorQueue, true)
		if b.ch.IsClosed() && !b.has(errorQueue) {
			// Not every service has an error queue, and asking for a missing one costs the channel.
			b.ch, err = b.conn.Channel()
		}
		hosttest.Must(b.t, err)
		if !ok {
			return b.removed
		}
		b.removed = append(b.removed, bus.Message{
			Exchange: d.Exchange, RoutingKey: d.RoutingKey, Name: d.Type, ID: d.MessageId, Timestamp: d.Timestamp,
			ContentType: d.ContentType, Headers: bus.Headers(d.Headers), Body: d.Body,
		})
	}
}

// setPolicy applies a definition to the queues whose names match pattern.
func (b *rabbitBroker) setPolicy(pattern string, definition map[string]any) {
	policy := map[string]any{"pattern": pattern, "apply-to": "queues", "definition": definition}
	hosttest.Must(b.t, b.node.API(b.t.Context(), http.MethodPut, "policies/"+path.Base(b.url)+"/test", policy, nil))
}

// fill makes a queue refuse messages, until empty is called.
func (b *rabbitBroker) fill(queue string) (empty func()) {
	b.setPolicy("^"+regexp.QuoteMeta(queue)+"$", map[string]any{"max-length": 1, "overflow": "reject-publish"})
	ch, err := b.conn.Channel()
	hosttest.Must(b.t, err)
	hosttest.Must(b.t, ch.Confirm(false))
	hosttest.Eventually(b.t, "the queue is full", func() bool {
		confirm, err := ch.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{})
		hosttest.Must(b.t, err)
		return !confirm.Wait()
	})
	return func() {
		_, err := ch.QueuePurge(queue, false)
		hosttest.Must(b.t, err)
	}
}

// borrow takes a message of the work queue, as another client would.
func (b *rabbitBroker) borrow() (giveBack func()) {
	b.t.Helper()
	ch, err := b.conn.Channel()
	hosttest.Must(b.t, err)
	hosttest.Eventually(b.t, "a message to borrow", func() bool {
		_, ok, err := ch.Get(workQueue, false)
		hosttest.Must(b.t, err)
		return ok
	})
	return func() { hosttest.Must(b.t, ch.Close()) }
}

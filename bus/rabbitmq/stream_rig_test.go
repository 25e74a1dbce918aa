package rabbitmq_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/rabbitmq"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// streamRig is a stream under the prefix P, whose messages have the ids 0, 1, 2 and so on.
type streamRig struct {
	testing.TB
	ctx     context.Context
	url     string
	writer  *rabbitmq.Bus
	sub     bus.Subscription
	written int
}

func streamSubscription(keep bus.Retention) bus.Subscription {
	return bus.Subscription{Queue: "log", Workers: 64, Topology: bus.Topology{Queues: []bus.Queue{
		{Name: "log.position", Kind: bus.Quorum, Ordered: true},
		{Name: "log", Kind: bus.Stream, Position: "log.position", Retention: keep},
	}}}
}

func newStreamRig(t testing.TB, keep bus.Retention) *streamRig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &streamRig{TB: t, ctx: ctx, url: rabbittest.URL(t), sub: streamSubscription(keep)}
	r.writer = open(t, rabbitmq.Config{Settings: bus.Settings{Prefix: "P"}, URLs: []string{r.url}})
	must(t, r.writer.Declare(ctx, r.sub.Topology))
	return r
}

func (r *streamRig) write(n int) {
	r.Helper()
	msgs := make([]bus.Message, n)
	for i := range msgs {
		msgs[i] = bus.Message{
			RoutingKey: "log", ID: strconv.Itoa(r.written + i), Body: make([]byte, 200),
			Headers: bus.Headers{bus.HeaderTime: time.Now().UnixNano()},
		}
	}
	must(r.TB, r.writer.Publish(r.ctx, msgs...))
	r.written += n
}

func (r *streamRig) channel() *amqp.Channel {
	r.Helper()
	conn, err := amqp.Dial(r.url)
	must(r.TB, err)
	r.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(r.TB, err)
	return ch
}

// until polls for what the broker gives no signal of.
func (r *streamRig) until(what string, done func() bool) {
	r.Helper()
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		select {
		case <-tick:
		case <-r.ctx.Done():
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// process is a reader with a bus and a network of its own.
type process struct {
	*streamRig
	bus.Consumer
	bus   *rabbitmq.Bus
	proxy *proxytest.Proxy
}

func (r *streamRig) start() process {
	r.Helper()
	proxy, url := proxytest.For(r.TB, r.url)
	b := open(r.TB, rabbitmq.Config{Settings: bus.Settings{Prefix: "P"}, URLs: []string{url}})
	c, err := b.Consume(r.ctx, r.sub)
	must(r.TB, err)
	return process{r, c, b, proxy}
}

// die leaves the broker with no goodbye, and returns once it has noticed.
func (p process) die(standbys int) {
	p.proxy.Down()
	_ = p.bus.Close()
	ch := p.channel()
	p.until("the broker misses the reader", func() bool {
		q, err := ch.QueueDeclarePassive("P.log.position", true, false, false, false, nil)
		must(p.TB, err)
		return q.Consumers <= standbys
	})
}

func (p process) next() (*bus.Delivery, int) {
	p.Helper()
	select {
	case d := <-p.Deliveries():
		id, err := strconv.Atoi(d.ID)
		must(p.TB, err)
		return d, id
	case <-p.ctx.Done():
		p.Fatalf("no delivery; health: %v", p.Health())
		return nil, 0
	}
}

// settle expects exactly the ids from first up to end, and acknowledges them.
func (p process) settle(first, end int) {
	p.Helper()
	for want := first; want < end; want++ {
		d, id := p.next()
		if id != want {
			p.Fatalf("got message %d, want %d", id, want)
		}
		d.Ack()
	}
}
